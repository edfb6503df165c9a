-- Told to version 0.1.0, which kept secrets in clear text. These are made up.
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
INSERT INTO "attempts" VALUES(1,2,'tikt2oi2ree7z',1,'done','{"y": 1}',NULL,NULL,1.79907188764221143725e+09,NULL,1904586156,'{"url": "db://me:zqzq22@host/a", "x": 1}','{"api_key": "sk-zqzqzqzq1", "hub": {"token": "zqzqzqzq2"}}');
INSERT INTO "attempts" VALUES(2,2,'tvujlx6ytyxyi',1,'done','{"y": 2}',NULL,NULL,1.7990718876422858238e+09,NULL,1904586156,'{"url": "db://me:zqzq1@host/a", "x": 2}','{"api_key": "sk-zqzqzqzq1", "hub": {"token": "zqzqzqzq2"}}');
INSERT INTO "attempts" VALUES(3,2,'tllyyqcg7wt4p',1,'failed','{}','no zqzqzqzq2',NULL,1.79907188764229393007e+09,NULL,1904586156,'{"url": "db://me:zqzq1@host/a", "x": 1}','{"api_key": "sk-zqzqzqzq1", "hub": {"token": "zqzqzqzq2"}}');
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
INSERT INTO "plan" VALUES(1,'tikt2oi2ree7z','design');
INSERT INTO "plan" VALUES(2,'tvujlx6ytyxyi','design');
INSERT INTO "plan" VALUES(3,'tllyyqcg7wt4p','design');
INSERT INTO "plan" VALUES(4,'tlulsbgsi4xjy','design');
CREATE TABLE rounds (
        number INTEGER PRIMARY KEY,
        stage TEXT NOT NULL,
        points TEXT NOT NULL,
        notes TEXT NOT NULL
    );
INSERT INTO "rounds" VALUES(1,'design','[{"url": "db://me:zqzq1@host/a", "x": 1}, {"url": "db://me:zqzq1@host/a", "x": 2}, {"url": "db://me:zqzq22@host/a", "x": 1}, {"url": "db://me:zqzq22@host/a", "x": 2}]','{"type": "factorial", "reason": "Every combination of the factors'' levels.", "key": "3ee19003851694ff421a", "points": "d0f55f24b7b2ddeb3d37"}');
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
INSERT INTO "runs" VALUES(1,1.79907188739686870575e+09,1.79907188739975738532e+09,'waiting',NULL,'host',1,1,NULL,'{}','{}',NULL,'601f21e530806fb368c483326460136d754a97b1c9a2813100f10809261c7ea5','[]');
INSERT INTO "runs" VALUES(2,1.79907188764119839669e+09,1.79907188764375019075e+09,'waiting',NULL,'host',1,1,NULL,'{}','{}',NULL,'601f21e530806fb368c483326460136d754a97b1c9a2813100f10809261c7ea5','[]');
CREATE UNIQUE INDEX one_result ON attempts (trial) WHERE counts;
COMMIT;
