"""Refusals, several outputs, axes, commands and kinds."""


def test_a_refusal_is_pinned_and_drifts_when_it_comes_goes_or_changes(one):
    toml = 'archs = ["a", "b"]'
    project = one('if n == 1: raise Refused("small")\nreturn "x"', 'unsupported={"b": "not shipped"}', toml)
    project.bless()
    assert b'f/b/-/n=2 refused "not shipped"' in project.goldens()["f.pins"]
    project.check("f/b/*", code=0)
    project.edit("families/f.py", "n == 1", "n == 2")
    project.edit("families/f.py", "not shipped", "retired")
    assert list(project.statuses(code=1).values()) == ["drift"] * 4


def test_each_output_is_a_case(one):
    options = 'outputs={"log": "text", "data": "json"}'
    project = one('return {"log": "one", "data": {"a": 1, "b": 2}}', options, kind=None, params=[1])
    project.bless()
    project.edit("families/f.py", '"one", "data": {"a": 1, "b": 2}', '"two", "data": {"b": 2, "a": 1}')
    assert project.statuses(code=1) == {"f/-/-/n=1#data": "cosmetic", "f/-/-/n=1#log": "drift"}
    project.check("*#data", code=0)
    project.edit("families/f.py", '"log": "two", ', "")
    assert set(project.statuses(code=1).values()) == {"error"}


def test_the_compiler_lists_the_archs_and_a_family_may_drop_an_axis(one):
    project = one('return "x"', 'axes=["arch"]', 'archs = "own:archs"\nflavors = ["x", "y"]', params=[1])
    project.write("own.py", 'def archs(): return ["a", "b"]')
    assert list(project.statuses(code=1)) == ["f/a/-/n=1", "f/b/-/n=1"]


def test_a_list_of_llvmlite_modules(one):
    body = """
    modules = [ir.Module(), ir.Module()]
    for module in modules:
        function = ir.Function(module, ir.FunctionType(ir.IntType(32), []), "f")
        ir.IRBuilder(function.append_basic_block()).ret(ir.IntType(32)(n))
    return modules
    """
    project = one(body, toml='flavors = ["llvm22"]', top="from llvmlite import ir", kind="llvm")
    project.edit(
        "families/f.py",
        "        function =",
        '        module.triple = "x86_64-linux-gnu"\n        function =',
    )
    assert "verified 2" in project.bless().out


def test_a_command_family(empty):
    empty.write(
        "golden.toml",
        """
        archs = ["a"]
        max_output_mb = 1
        [[command]]
        name = "c"
        kind = "text"
        run = ["sh", "emit.sh", "{arch}", "{do}", "$HOME; {{do}}"]
        refusal_exit = 3
        timeout = 2
        params = { do = ["emit", "fail", "flood", "hang", "refuse"] }
        """,
    )
    empty.write(
        "emit.sh",
        """
        echo "$@"; echo "said $2" >&2
        case $2 in refuse) exit 3;; fail) exit 1;; flood) yes;; hang) sleep 60;; esac
        """,
    )
    assert empty.run("golden", "show", "c/*/do=emit", "--emitted", code=0).out == "a emit $HOME; {do}\n"
    _, failed, flooded, hung, refused = empty.report(code=1)["cases"]
    assert "max_output_mb" in flooded["error"]
    assert "status 1" in failed["error"] and "said fail" in failed["detail"]
    assert "timed out" in hung["error"] and "said hang" in hung["detail"]
    assert refused["refused"] == "said refuse"


def test_a_kind_of_the_projects_own(one):
    project = one('return "a b"', toml='[kind.words]\ncanonicalizer = "own:ordered"', kind="words")
    project.write("own.py", 'def ordered(text): return " ".join(sorted(text.split()))')
    project.bless()
    project.edit("families/f.py", "a b", "b  a")
    assert set(project.statuses(code=0).values()) == {"cosmetic"}
    project.edit("families/f.py", "b  a", "c a")
    assert set(project.statuses(code=1).values()) == {"drift"}


def test_a_commands_outputs_are_files_and_its_version_is_recorded(empty):
    empty.write(
        "golden.toml",
        """
        [[command]]
        name = "c"
        run = ["sh", "-c", "echo a > {tmp}/a; echo b > {tmp}/b"]
        outputs = { a = "text", b = "text" }
        version = ["false"]
        """,
    )
    assert "Fix `version`" in empty.bless(code=1).out
    empty.edit("golden.toml", '["false"]', '["echo", "release 7"]')
    empty.bless()
    assert empty.run("golden", "show", "c/*#b", "--blessed", code=0).out == "b\n"
    assert "sh release 7" in empty.run("golden", "log", "c", code=0).out
