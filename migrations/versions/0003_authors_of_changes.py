"""Keep authors apart from runs, and let a rejection count whatever the old pin."""

import hashlib
import re
from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Columns are added in place. On SQLite a copy of `runs` would drop the old table, and all that it owns.
    op.add_column("audit", sa.Column("account", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("dismissed", sa.Boolean(), nullable=False, server_default=sa.false()))
    for name in ("commits", "reasons"):
        op.add_column("runs", sa.Column(name, sa.JSON(), nullable=False, server_default="[]"))
    op.create_index(op.f("ix_runs_project_head"), "runs", ["project", "head"])
    with op.batch_alter_table("stances") as stances:
        stances.drop_constraint(op.f("fk_stances_account"), type_="foreignkey")
        stances.drop_constraint(op.f("pk_stances"), type_="primary")
        stances.create_primary_key(
            op.f("pk_stances"), ["change_id", "causes", "cause", "account", "approves"]
        )
    connection = op.get_bind()
    _move_authors_to_changes(connection)
    _spread_rejections(connection)
    _list_each_address_by_itself(connection)
    if connection.dialect.name == "sqlite":
        _never_reuse_a_token_number(connection)


def _move_authors_to_changes(connection: sa.Connection) -> None:
    sets = op.create_table(
        "author_sets",
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("identity", "key", name=op.f("pk_author_sets")),
    )
    op.create_table(
        "change_authors",
        sa.Column("authors", sa.Text(), nullable=False),
        sa.Column("change_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["change_id"], ["changes.id"], name=op.f("fk_change_authors_change_id")),
        sa.PrimaryKeyConstraint("authors", "change_id", name=op.f("pk_change_authors")),
    )
    by_run: dict[int, list[str]] = defaultdict(list)
    for run, identity in connection.execute(sa.text("SELECT run_id, identity FROM run_authors")).all():
        by_run[run].append(identity)
    copy = sa.text(
        "INSERT INTO change_authors (authors, change_id) "
        "SELECT :key, change_id FROM run_changes WHERE run_id = :run ON CONFLICT DO NOTHING"
    )
    known = set()
    for run, identities in by_run.items():
        key = hashlib.sha256(ascii(sorted(identities)).encode()).hexdigest()
        if key not in known:
            known.add(key)
            op.bulk_insert(sets, [{"key": key, "identity": identity} for identity in identities])
        connection.execute(copy, {"key": key, "run": run})


def _spread_rejections(connection: sa.Connection) -> None:
    """Rejects the changes that lead to a rejected output from another pin, and fails their runs."""
    escaped = (
        "SELECT other.id FROM changes AS rejected JOIN changes AS other ON other.project = rejected.project "
        "AND other.subject = rejected.subject AND other.new = rejected.new "
        "WHERE rejected.state = 'rejected' AND other.state <> 'rejected'"
    )
    holders = sa.text(f"SELECT DISTINCT run_id FROM run_changes WHERE change_id IN ({escaped})")
    runs = connection.scalars(holders).all()
    op.execute(f"UPDATE changes SET state = 'rejected' WHERE id IN ({escaped})")
    count = "SELECT count(*) FROM run_changes JOIN changes ON id = change_id WHERE run_id = :run AND state ="
    recount = sa.text(
        f"UPDATE runs SET verdict = 'fail', pending = ({count} 'pending'), rejected = ({count} 'rejected') "
        "WHERE id = :run"
    )
    tell_github = sa.text(
        "UPDATE outbox SET wanted = wanted + 1, due = :now WHERE EXISTS (SELECT 1 FROM runs WHERE id = :run "
        "AND runs.project = outbox.project AND target IN (head, CAST(pull_request AS text)))"
    ).bindparams(sa.bindparam("now", datetime.now(UTC), sa.DateTime(timezone=True)))
    for run in runs:
        connection.execute(recount, {"run": run})
        connection.execute(tell_github, {"run": run})


def _list_each_address_by_itself(connection: sa.Connection) -> None:
    """An identity such as `email:a@x,b@x` or `login:@name` matches no commit, so what it meant is added."""
    patterns = {"email": r"\w[^\s<>(),;:\"@]*@[\w-]+(?:\.[\w-]+)*", "login": r"\w[\w.-]*(?:\[bot\])?"}
    add = sa.text("INSERT INTO identities VALUES (:identity, :account) ON CONFLICT DO NOTHING")
    for identity, account in connection.execute(sa.text("SELECT identity, account FROM identities")).all():
        kind, _, written = identity.partition(":")
        for meant in re.findall(patterns[kind], written):
            connection.execute(add, {"identity": f"{kind}:{meant}", "account": account})


def _never_reuse_a_token_number(connection: sa.Connection) -> None:
    with op.batch_alter_table("credentials", recreate="always", table_kwargs={"sqlite_autoincrement": True}):
        pass
    # Revoked tokens have no row, but the log has their numbers: each entry starts with one.
    used = sa.text(
        "SELECT id FROM credentials UNION SELECT CAST(what AS integer) FROM audit "
        "WHERE action IN ('issue token', 'revoke token', 'revoke session', 'revoke link')"
    )
    last = max(connection.scalars(used), default=0)
    op.execute("DELETE FROM sqlite_sequence WHERE name = 'credentials'")
    op.execute(f"INSERT INTO sqlite_sequence VALUES ('credentials', {last})")
