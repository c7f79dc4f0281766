"""No core idles while slow cases wait. Emitters note what they see, so nothing here is timed."""


def test_slow_cases_of_one_batch_are_shared(empty):
    empty.write("golden.toml", 'archs = ["gfx942"]\nflavors = ["plain"]\n')
    empty.write(
        "families/both.py",
        """
        import pathlib, time
        from harness import family

        def wait_for(name):
            while not pathlib.Path(name).exists():
                time.sleep(0.01)

        @family(params={"n": range(3)}, kind="text", timeout=30)
        def a_slow(case):
            n = case.params["n"]
            pathlib.Path(f"slow{n}").touch()
            if n == 0:
                wait_for("quick199")
                time.sleep(0.3)
            if n == 1:  # It ends only if the next case runs beside it.
                wait_for("slow2")
            return "text"

        @family(params={"n": range(100, 200)}, kind="text")
        def quick(case):
            pathlib.Path(f"quick{case.params['n']}").touch()
            return "text"
        """,
    )
    statuses = empty.statuses("--jobs", "2", "--no-cache", code=1)
    assert len(statuses) == 103
    assert set(statuses.values()) == {"new"}


def test_the_family_that_was_slowest_starts_first(project, tmp_path):
    log = tmp_path / "order"
    note = f"print(__import__('os').getpid(), name, file=open({str(log)!r}, 'a'))"
    project.edit("compiler.py", "    return", f"    {note}\n    return")
    project.edit("families/beta.py", "    return", "    __import__('time').sleep(0.3)\n    return")

    def order(jobs):
        log.unlink(missing_ok=True)
        project.statuses("--jobs", jobs, code=1)
        lines = map(str.split, log.read_text().splitlines())
        return [name for _, name in sorted(lines, key=lambda line: int(line[0]))]  # As the workers started.

    assert order("2")[0] == "alpha"
    project.edit("compiler.py", "nsw", "nuw")
    assert order("2")[0] == "beta"
    # One job has no idle core, and its order must not depend on an earlier run.
    assert order("1") == ["alpha"] * 4 + ["beta"] * 4
