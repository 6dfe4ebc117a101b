from learngate.cli import main

main()
