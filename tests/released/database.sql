BEGIN TRANSACTION;
CREATE TABLE accounts (
	name TEXT NOT NULL,
	CONSTRAINT pk_accounts PRIMARY KEY (name)
);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE artifacts (
	project TEXT NOT NULL,
	raw TEXT NOT NULL,
	canonical TEXT NOT NULL,
	unscrubbed TEXT,
	CONSTRAINT pk_artifacts PRIMARY KEY (project, raw, canonical),
	CONSTRAINT fk_artifacts_project FOREIGN KEY(project, raw) REFERENCES texts (project, digest)
);
INSERT INTO "artifacts" VALUES('local','b0a5b10aee1cb4db58b3604cf332c74202bcafc43f7ca640535c6ab5a5551ff7','3f0487680eacdd1b252a17e954fbd135d4403765e7614dd9dd5631b1ecd760fc',NULL);
INSERT INTO "artifacts" VALUES('local','eb4162abd24df30895960707e6f16b10ae15d5b497617f93d6e10141bf8dc5c4','e71e0a547ce1ccb553373c0b3f9df73415260afef65b896e03e3d15003bf63e9',NULL);
INSERT INTO "artifacts" VALUES('local','d9e8f183b237432f96af50619f0921adadf80d32e91e15d6dfe5fb534fef72e0','e6cebec468ac9d30027f2e7b117f657d0ae6487f54f4043aae4dbc487f7ff6dc',NULL);
CREATE TABLE audit (
	id INTEGER NOT NULL,
	project TEXT,
	time DATETIME NOT NULL,
	actor TEXT NOT NULL,
	action TEXT NOT NULL,
	what TEXT NOT NULL,
	comment TEXT NOT NULL,
	run_id INTEGER,
	change_ids JSON NOT NULL,
	CONSTRAINT pk_audit PRIMARY KEY (id)
);
CREATE TABLE blessings (
	project TEXT NOT NULL,
	id TEXT NOT NULL,
	reason TEXT NOT NULL,
	author TEXT NOT NULL,
	time DATETIME NOT NULL,
	"commit" TEXT,
	dirty BOOLEAN NOT NULL,
	link TEXT,
	host TEXT NOT NULL,
	tools JSON NOT NULL,
	verified JSON NOT NULL,
	changes JSON NOT NULL,
	CONSTRAINT pk_blessings PRIMARY KEY (project, id),
	CONSTRAINT fk_blessings_project FOREIGN KEY(project) REFERENCES projects (name)
);
INSERT INTO "blessings" VALUES('local','5a717da702e6','First pins','Author <author@example.com>','2027-01-04 18:02:19.956000',NULL,1,NULL,'laptop','{"plain": {"python": "3.11.7"}}','{"plain": {"toolchain": null, "verified": 0, "compiled": 0, "not_verified": 2}}','{"kernel": {"new": 2}, "note": {"new": 1}}');
CREATE TABLE causes (
	run_id INTEGER NOT NULL,
	id TEXT NOT NULL,
	rank INTEGER NOT NULL,
	summary TEXT NOT NULL,
	reach TEXT NOT NULL,
	changes INTEGER NOT NULL,
	places INTEGER NOT NULL,
	samples JSON NOT NULL,
	variants JSON NOT NULL,
	signatures JSON NOT NULL,
	CONSTRAINT pk_causes PRIMARY KEY (run_id, id),
	CONSTRAINT fk_causes_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE changes (
	id INTEGER NOT NULL,
	project TEXT NOT NULL,
	"key" TEXT NOT NULL,
	subject TEXT NOT NULL,
	old TEXT NOT NULL,
	blessing TEXT NOT NULL,
	returns INTEGER NOT NULL,
	new TEXT NOT NULL,
	via TEXT NOT NULL,
	state TEXT NOT NULL,
	CONSTRAINT pk_changes PRIMARY KEY (id),
	CONSTRAINT ck_changes_state CHECK (state IN ('pending', 'approved', 'rejected')),
	CONSTRAINT fk_changes_project FOREIGN KEY(project) REFERENCES projects (name),
	CONSTRAINT uq_changes_project_key UNIQUE (project, "key")
);
CREATE TABLE checked (
	project TEXT NOT NULL,
	family TEXT NOT NULL,
	time DATETIME NOT NULL,
	CONSTRAINT pk_checked PRIMARY KEY (project, family),
	CONSTRAINT fk_checked_project FOREIGN KEY(project) REFERENCES projects (name)
);
CREATE TABLE credentials (
	id INTEGER NOT NULL,
	digest TEXT NOT NULL,
	kind TEXT NOT NULL,
	label TEXT NOT NULL,
	account TEXT,
	project TEXT,
	expires DATETIME,
	CONSTRAINT pk_credentials PRIMARY KEY (id),
	CONSTRAINT ck_credentials_kind CHECK (kind IN ('token', 'session', 'link')),
	CONSTRAINT ck_credentials_one_holder CHECK ((account IS NULL) <> (project IS NULL)),
	CONSTRAINT fk_credentials_account FOREIGN KEY(account) REFERENCES accounts (name),
	CONSTRAINT fk_credentials_project FOREIGN KEY(project) REFERENCES projects (name),
	CONSTRAINT uq_credentials_digest UNIQUE (digest)
);
CREATE TABLE identities (
	identity TEXT NOT NULL,
	account TEXT NOT NULL,
	CONSTRAINT pk_identities PRIMARY KEY (identity),
	CONSTRAINT fk_identities_account FOREIGN KEY(account) REFERENCES accounts (name)
);
CREATE TABLE members (
	account TEXT NOT NULL,
	project TEXT NOT NULL,
	role TEXT NOT NULL,
	CONSTRAINT pk_members PRIMARY KEY (account, project),
	CONSTRAINT ck_members_role CHECK (role IN ('viewer', 'submitter', 'reviewer', 'admin')),
	CONSTRAINT fk_members_account FOREIGN KEY(account) REFERENCES accounts (name),
	CONSTRAINT fk_members_project FOREIGN KEY(project) REFERENCES projects (name)
);
CREATE TABLE outbox (
	project TEXT NOT NULL,
	kind TEXT NOT NULL,
	target TEXT NOT NULL,
	wanted INTEGER NOT NULL,
	sent INTEGER NOT NULL,
	due DATETIME NOT NULL,
	attempts INTEGER NOT NULL,
	error TEXT,
	last_sent TEXT,
	comment_id TEXT,
	CONSTRAINT pk_outbox PRIMARY KEY (project, kind, target),
	CONSTRAINT fk_outbox_project FOREIGN KEY(project) REFERENCES projects (name)
);
CREATE TABLE pin_files (
	project TEXT NOT NULL,
	digest TEXT NOT NULL,
	family TEXT NOT NULL,
	rules JSON NOT NULL,
	cells JSON NOT NULL,
	refusals JSON NOT NULL,
	CONSTRAINT pk_pin_files PRIMARY KEY (project, digest),
	CONSTRAINT fk_pin_files_project FOREIGN KEY(project) REFERENCES projects (name)
);
CREATE TABLE pins (
	project TEXT NOT NULL,
	case_id TEXT NOT NULL,
	blessing_id TEXT NOT NULL,
	raw TEXT,
	canonical TEXT,
	refusal TEXT,
	CONSTRAINT pk_pins PRIMARY KEY (project, case_id, blessing_id),
	CONSTRAINT ck_pins_one_content CHECK (refusal IS NULL OR (raw IS NULL AND canonical IS NULL)),
	CONSTRAINT fk_pins_project FOREIGN KEY(project, blessing_id) REFERENCES blessings (project, id)
);
INSERT INTO "pins" VALUES('local','kernel/gfx942/plain/n=1','5a717da702e6','b0a5b10aee1cb4db58b3604cf332c74202bcafc43f7ca640535c6ab5a5551ff7','3f0487680eacdd1b252a17e954fbd135d4403765e7614dd9dd5631b1ecd760fc',NULL);
INSERT INTO "pins" VALUES('local','kernel/gfx942/plain/n=2','5a717da702e6','eb4162abd24df30895960707e6f16b10ae15d5b497617f93d6e10141bf8dc5c4','e71e0a547ce1ccb553373c0b3f9df73415260afef65b896e03e3d15003bf63e9',NULL);
INSERT INTO "pins" VALUES('local','note/gfx942/plain/-','5a717da702e6','d9e8f183b237432f96af50619f0921adadf80d32e91e15d6dfe5fb534fef72e0','e6cebec468ac9d30027f2e7b117f657d0ae6487f54f4043aae4dbc487f7ff6dc',NULL);
CREATE TABLE projects (
	name TEXT NOT NULL,
	repository TEXT,
	pin_files JSON NOT NULL,
	CONSTRAINT pk_projects PRIMARY KEY (name)
);
INSERT INTO "projects" VALUES('local',NULL,'{}');
CREATE TABLE run_authors (
	run_id INTEGER NOT NULL,
	identity TEXT NOT NULL,
	CONSTRAINT pk_run_authors PRIMARY KEY (run_id, identity),
	CONSTRAINT fk_run_authors_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE run_changes (
	run_id INTEGER NOT NULL,
	change_id INTEGER NOT NULL,
	causes TEXT NOT NULL,
	status TEXT NOT NULL,
	pinned BOOLEAN NOT NULL,
	kind TEXT NOT NULL,
	old_text TEXT,
	new_text TEXT,
	evidence JSON,
	CONSTRAINT pk_run_changes PRIMARY KEY (run_id, change_id),
	CONSTRAINT fk_run_changes_change_id FOREIGN KEY(change_id) REFERENCES changes (id),
	CONSTRAINT fk_run_changes_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	project TEXT NOT NULL,
	fingerprint TEXT NOT NULL,
	created DATETIME NOT NULL,
	seen DATETIME NOT NULL,
	uploader TEXT NOT NULL,
	title TEXT NOT NULL,
	head TEXT,
	checked_out TEXT,
	base TEXT,
	branch TEXT,
	pull_request INTEGER,
	line TEXT NOT NULL,
	is_latest BOOLEAN NOT NULL,
	trunk BOOLEAN NOT NULL,
	complete BOOLEAN NOT NULL,
	from_fork BOOLEAN NOT NULL,
	ci_url TEXT,
	gate_passed BOOLEAN NOT NULL,
	cases INTEGER NOT NULL,
	causes INTEGER NOT NULL,
	changes INTEGER NOT NULL,
	verdict TEXT NOT NULL,
	pending INTEGER NOT NULL,
	rejected INTEGER NOT NULL,
	pin_files JSON NOT NULL,
	faults JSON NOT NULL,
	CONSTRAINT ck_runs_verdict CHECK (verdict IN ('pass', 'fail', 'pending')),
	CONSTRAINT fk_runs_project FOREIGN KEY(project) REFERENCES projects (name),
	CONSTRAINT uq_runs_project_fingerprint UNIQUE (project, fingerprint)
);
CREATE TABLE stances (
	change_id INTEGER NOT NULL,
	causes TEXT NOT NULL,
	cause TEXT NOT NULL,
	account TEXT NOT NULL,
	approves BOOLEAN NOT NULL,
	audit_id INTEGER NOT NULL,
	CONSTRAINT pk_stances PRIMARY KEY (change_id, causes, cause, account),
	CONSTRAINT fk_stances_account FOREIGN KEY(account) REFERENCES accounts (name),
	CONSTRAINT fk_stances_audit_id FOREIGN KEY(audit_id) REFERENCES audit (id),
	CONSTRAINT fk_stances_change_id FOREIGN KEY(change_id) REFERENCES changes (id)
);
CREATE TABLE texts (
	project TEXT NOT NULL,
	digest TEXT NOT NULL,
	stored DATETIME NOT NULL,
	data BLOB NOT NULL,
	CONSTRAINT pk_texts PRIMARY KEY (project, digest),
	CONSTRAINT fk_texts_project FOREIGN KEY(project) REFERENCES projects (name)
);
INSERT INTO "texts" VALUES('local','b0a5b10aee1cb4db58b3604cf332c74202bcafc43f7ca640535c6ab5a5551ff7','2027-01-04 18:02:20.088572',X'28B52FFD20BC1D040062081B1C6089DB7067B47BDDA450F567A11C828034443175A8BF5A2478348001B8404DEC792FFF38F86A92934FD473CBACDD8FCA93E5EA39F4A3E248023D20484FFA3174443996C9E65835CFDD0EC235B1E7CE2E5E44E1B5EF4A865534D21D542560318DAA34BE7C9D96B8DFDB707607004DA8BA26769D1994942D600EE819F4038707');
INSERT INTO "texts" VALUES('local','d9e8f183b237432f96af50619f0921adadf80d32e91e15d6dfe5fb534fef72e0','2027-01-04 18:02:20.088578',X'28B52FFD2010810000706C65617365206B6565702074686973');
INSERT INTO "texts" VALUES('local','e6cebec468ac9d30027f2e7b117f657d0ae6487f54f4043aae4dbc487f7ff6dc','2027-01-04 18:02:20.088581',X'28B52FFD20094900006B6565702074686973');
INSERT INTO "texts" VALUES('local','eb4162abd24df30895960707e6f16b10ae15d5b497617f93d6e10141bf8dc5c4','2027-01-04 18:02:20.088582',X'28B52FFD20BC1D040062081B1C6089DB7067B47BDDA450F567A11C82803444B1EB7BB55A2478348001B8404DEC792FFF38F86A92934FD473CBACDD8FCA93E5EA39F4A3E248025D11A427FD183A123896C9E65835CFDD0EC235B1E7CE2E5E44E1B5EF4A865534D21D542560318DAA34BE7C9D96B8DFDB707607004DA8BA26769D1994942D600EE819F4038707');
CREATE INDEX ix_audit_project_id ON audit (project, id);
CREATE INDEX ix_audit_run_id ON audit (run_id);
CREATE INDEX ix_changes_project_subject ON changes (project, subject);
CREATE INDEX ix_identities_account ON identities (account);
CREATE INDEX ix_outbox_due ON outbox (due);
CREATE INDEX ix_runs_project_line_seen ON runs (project, line, seen);
CREATE INDEX ix_runs_project_seen ON runs (project, seen);
CREATE INDEX ix_artifacts_project_canonical ON artifacts (project, canonical);
CREATE INDEX ix_run_authors_identity ON run_authors (identity);
CREATE INDEX ix_run_changes_change_id ON run_changes (change_id);
CREATE TRIGGER audit_no_update BEFORE update ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_no_delete BEFORE delete ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
DELETE FROM "sqlite_sequence";
COMMIT;
