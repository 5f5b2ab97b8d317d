BEGIN TRANSACTION;
CREATE TABLE deliveries (id TEXT PRIMARY KEY, at REAL NOT NULL);
CREATE TABLE log (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            hook TEXT NOT NULL,
            source TEXT NOT NULL,
            status TEXT NOT NULL,
            at REAL NOT NULL,
            duration_ms INTEGER NOT NULL,
            cost REAL,
            result TEXT NOT NULL,
            error TEXT NOT NULL,
            warning TEXT NOT NULL,
            session TEXT NOT NULL,
            trigger TEXT NOT NULL,
            event TEXT NOT NULL
        );
INSERT INTO "log" VALUES(1,'after','hook','success',1.79890033135012745862e+09,4,0.0,'fired','','','','agent_completed','{"type":"agent_completed","agent":{"id":"n1","role":"general","topic":"everyday","status":"ok","output":"ok","error":""}}');
CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "marks" VALUES('telegram','101');
CREATE TABLE queue (
            id TEXT PRIMARY KEY,
            hook TEXT NOT NULL,
            source TEXT NOT NULL,
            session TEXT NOT NULL DEFAULT '',
            is_sending INTEGER NOT NULL DEFAULT 0,
            event TEXT NOT NULL
        );
CREATE TABLE states (
            hook TEXT PRIMARY KEY,
            runs INTEGER NOT NULL DEFAULT 0,
            errors INTEGER NOT NULL DEFAULT 0,
            last_at REAL NOT NULL DEFAULT 0,
            last_error TEXT NOT NULL DEFAULT '',
            pause TEXT NOT NULL DEFAULT '',
            paused_digest TEXT NOT NULL DEFAULT '',
            schedule TEXT NOT NULL DEFAULT '',
            slot REAL NOT NULL DEFAULT 0,
            guard_file TEXT NOT NULL DEFAULT ''
        );
INSERT INTO "states" VALUES('after',1,0,1.79890033135012745862e+09,'','','','',0.0,'');
CREATE INDEX log_by_hook ON log (hook, id);
CREATE INDEX log_by_trigger ON log (trigger, id);
CREATE INDEX deliveries_by_time ON deliveries (at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('log',1);
COMMIT;
PRAGMA user_version = 1;
