"""The rules, as two pure functions. No I/O, clock or randomness.

    evolve(state, entry) -> State             folds what was recorded, verdicts included
    decide(state, request) -> Verdict         derives what a submission, or the passing of time, causes

The wording of a check is recorded and audited like its result: changing either needs a new engine version.
"""
