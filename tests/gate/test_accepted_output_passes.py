"""After `rebless`, the gate passes wherever and however the project is checked out."""


def test_crlf_and_bytes_that_are_not_utf8(one):
    project = one('return b"a\\r\\n\\xff\\r\\n"', 'compare="exact"')
    project.bless()
    assert set(project.statuses(code=0).values()) == {"match"}


def test_files_saved_on_windows_in_another_folder(blessed):
    moved = blessed.at(blessed.root.rename(blessed.root.with_name("é 100% moved")))
    for pattern in ("goldens/*.pins", "goldens/*/*.json", "golden.toml", "families/*.py", "*.py"):
        for path in moved.root.glob(pattern):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert set(moved.at(moved.root / "families").statuses(code=0).values()) == {"match"}
    assert "First pins" in moved.run("golden", "log", "alpha", code=0).out
    assert "Nothing to bless" in moved.bless().out


def test_cosmetic_output_passes_unless_compared_exactly(project):
    project.edit("families/beta.py", "params=", 'compare="exact", params=')
    project.bless()
    project.edit("compiler.py", "%sum", "%total")
    assert set(project.statuses("alpha", code=0).values()) == {"cosmetic"}
    assert set(project.statuses("beta", code=1).values()) == {"cosmetic"}
    project.bless()
    assert set(project.statuses(code=0).values()) == {"match"}
