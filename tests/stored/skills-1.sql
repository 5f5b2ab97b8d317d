BEGIN TRANSACTION;
CREATE TABLE confirmed (skill TEXT NOT NULL, query TEXT NOT NULL, UNIQUE (skill, query));
INSERT INTO "confirmed" VALUES('charts','plot the sales');
CREATE TABLE device(id);
INSERT INTO "device" VALUES('cb3525144bf23465');
CREATE TABLE feedback (
            id TEXT PRIMARY KEY,
            skill TEXT NOT NULL,
            timestamp REAL NOT NULL,
            positive INTEGER NOT NULL,
            comment TEXT NOT NULL,
            source TEXT NOT NULL
        );
INSERT INTO "feedback" VALUES('7d2f8aec7f919685','charts',1.7989003313610985279e+09,1,'good','chat');
CREATE TABLE tallies (
            skill TEXT NOT NULL,
            device TEXT NOT NULL,
            runs INTEGER NOT NULL DEFAULT 0,
            successes INTEGER NOT NULL DEFAULT 0,
            milliseconds INTEGER NOT NULL DEFAULT 0,
            tokens INTEGER NOT NULL DEFAULT 0,
            thumbs INTEGER NOT NULL DEFAULT 0,
            used_at REAL NOT NULL DEFAULT 0,
            PRIMARY KEY (skill, device)
        );
INSERT INTO "tallies" VALUES('charts','',1,1,200,30,1,1.79890033136064290998e+09);
CREATE TABLE vectors (
            model TEXT NOT NULL,
            owner TEXT NOT NULL,
            digest BLOB NOT NULL,
            vector BLOB NOT NULL,
            UNIQUE (model, owner)
        );
CREATE INDEX feedback_by_skill ON feedback (skill, timestamp);
COMMIT;
PRAGMA user_version = 1;
