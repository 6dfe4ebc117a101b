from learngate.local.home import Home


def test_the_demo_shows_each_outcome_and_leaves_the_home_alone(cli, tmp_path):
    done = cli("demo", "--json", home=Home(tmp_path / "untouched"))
    versions = done.json["versions"]
    assert done.status == 0
    assert {version["provenance"] for version in versions} == {"demo-backed"}
    praised, broad, leaky, voice, gain, live = (version for version in versions if version["parent"])
    assert [version["status"] for version in (praised, broad, leaky, voice, gain)] == ["rejected"] * 4 + ["rolled_back"]
    assert all(each["why_not"] for each in praised["evidence"] if each["key"] == "agent")
    assert (broad["reasons"], voice["reasons"]) == (["too_broad"], ["voice_default"])
    assert (leaky["reasons"], leaky["content"]) == (["privacy"], None)
    assert [each["cause"] for each in gain["activations"]] == ["promoted"]
    assert (live["status"], live["design"]) == ("active", "live")
    assert [line.split()[-1] for line in done.err.splitlines() if "the app" in line] == ["warns.", "quiet.", "warns."]
    assert (done.json["audit"]["ok"], done.json["edited_export"]["ok"]) == (True, False)
    assert not (tmp_path / "untouched").exists()
