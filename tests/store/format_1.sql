-- A store as format 1 wrote it. Every release must read this file as it is.
PRAGMA application_id = 1685022001;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        trial TEXT NOT NULL,
        counts INTEGER NOT NULL,
        status TEXT NOT NULL,
        metrics TEXT NOT NULL,
        error TEXT,
        seconds REAL,
        ended REAL NOT NULL,
        host TEXT,
        seed INTEGER NOT NULL,
        settings TEXT NOT NULL,
        fixed TEXT NOT NULL
    );
INSERT INTO "attempts" VALUES(1,1,'tcahc7awavjrf',1,'done','{"y": 0.1, "epochs": 3, "loss": "inf"}',NULL,1.5,1.79888827281433987623e+09,'node',7,'{"depth": null, "wide": true}','{}');
INSERT INTO "attempts" VALUES(2,1,'tfdqgqqrzo3r2',0,'crashed','{}','the worker was killed by SIGKILL.',NULL,1.79888827281439042096e+09,'node',7,'{"depth": null, "wide": false}','{}');
INSERT INTO "attempts" VALUES(3,1,'tfdqgqqrzo3r2',1,'failed','{}','ValueError: no',0.5,1.79888827281443762777e+09,'node',7,'{"depth": null, "wide": false}','{}');
CREATE TABLE hosts (
        run INTEGER NOT NULL REFERENCES runs,
        host TEXT NOT NULL,
        packages TEXT NOT NULL,
        PRIMARY KEY (run, host)
    );
CREATE TABLE plan (
        position INTEGER PRIMARY KEY,
        trial TEXT NOT NULL,
        stage TEXT NOT NULL
    );
INSERT INTO "plan" VALUES(1,'tyupxfvaa7pgy','design');
INSERT INTO "plan" VALUES(2,'tfdqgqqrzo3r2','design');
INSERT INTO "plan" VALUES(3,'tcahc7awavjrf','design');
INSERT INTO "plan" VALUES(4,'txbukrydbiiag','design');
CREATE TABLE rounds (
        number INTEGER PRIMARY KEY,
        stage TEXT NOT NULL,
        points TEXT NOT NULL,
        notes TEXT NOT NULL
    );
INSERT INTO "rounds" VALUES(1,'design','[{"depth": null, "wide": true}, {"depth": null, "wide": false}, {"depth": 3, "wide": true}, {"depth": 3, "wide": false}]','{"type": "factorial", "reason": "The full factorial is of modest size. Every combination of the factors'' levels.", "key": "1f7b1f7266130f13a81d", "points": "c2831e2906dd47590a06"}');
CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        started REAL NOT NULL,
        ended REAL,
        ending TEXT,
        stopped TEXT,
        host TEXT NOT NULL,
        pid INTEGER NOT NULL,
        workers INTEGER NOT NULL,
        git_commit TEXT,
        packages TEXT NOT NULL,
        code TEXT NOT NULL,
        overlap REAL,
        planned_for TEXT,
        running TEXT NOT NULL DEFAULT '[]'
    );
INSERT INTO "runs" VALUES(1,1.79888827281120514869e+09,1798888272.81473,'interrupted',NULL,'node',1,1,NULL,'{"python": "3.11.7"}','{"the runner section": "0000000000000000000000000000000000000000000000000000000000000000"}',0.25,'54ca7ae7891e453c8c94a9b164c68e00ac4bc1c5fc4f57fbff88fd5d9fddcf7c','[]');
CREATE UNIQUE INDEX one_result ON attempts (trial) WHERE counts;
COMMIT;
