-- A refined and confirmed study as format 1 wrote it. Every release must read this file as it is.
PRAGMA application_id = 1685022001;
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
INSERT INTO "attempts" VALUES(1,2,'txrbj557usaav',1,'done','{"y": -0.156}',NULL,NULL,1.79890704147060084341e+09,NULL,1904586156,'{"kind": "a", "x": 1.0}','{}');
INSERT INTO "attempts" VALUES(2,2,'t6qrung723wbr',1,'done','{"y": -0.256}',NULL,NULL,1798907041.47074,NULL,1904586156,'{"kind": "b", "x": 0.0}','{}');
INSERT INTO "attempts" VALUES(3,2,'tflnhfxnu3op5',1,'done','{"y": 0.003744}',NULL,NULL,1.79890704147075104714e+09,NULL,1904586156,'{"kind": "a", "x": 0.584}','{}');
INSERT INTO "attempts" VALUES(4,2,'ttqnkhpitfdo7',1,'done','{"y": -0.246}',NULL,NULL,1.79890704147075915341e+09,NULL,1904586156,'{"kind": "a", "x": 0.1}','{}');
INSERT INTO "attempts" VALUES(5,2,'tztvaasctoria',1,'done','{"y": -0.056}',NULL,NULL,1.79890704147076821331e+09,NULL,1904586156,'{"kind": "b", "x": 1.0}','{}');
INSERT INTO "attempts" VALUES(6,2,'tsnxsj75qambe',1,'done','{"y": 0.094}',NULL,NULL,1.79890704147077536579e+09,NULL,1904586156,'{"kind": "b", "x": 0.5}','{}');
INSERT INTO "attempts" VALUES(7,4,'t7xdq5g27geyq',1,'done','{"y": -0.004281}',NULL,NULL,1.7989070419641280174e+09,NULL,1904586156,'{"kind": "a", "x": 0.691}','{}');
INSERT INTO "attempts" VALUES(8,4,'tza4plq7ilkf4',1,'done','{"y": 0.101791}',NULL,NULL,1.79890704196423482897e+09,NULL,1904586156,'{"kind": "b", "x": 0.647}','{}');
INSERT INTO "attempts" VALUES(9,6,'tfrytyqlr5kr5',1,'done','{"y": -0.005604}',NULL,NULL,1.79890704199529838564e+09,NULL,1904586156,'{"kind": "a", "x": 0.502}','{}');
INSERT INTO "attempts" VALUES(10,6,'tx4ieqfdayvrt',1,'done','{"y": 0.103744}',NULL,NULL,1.79890704199559831617e+09,NULL,1904586156,'{"kind": "b", "x": 0.584}','{}');
INSERT INTO "attempts" VALUES(11,8,'tqmsd7vgejqu6',1,'done','{"y": 0.003975}',NULL,NULL,1.79890704202621078489e+09,NULL,1904586156,'{"kind": "a", "x": 0.605}','{}');
INSERT INTO "attempts" VALUES(12,8,'tsv3oxbw2x32e',1,'done','{"y": 0.103975}',NULL,NULL,1.79890704202822780612e+09,NULL,1904586156,'{"kind": "b", "x": 0.605}','{}');
INSERT INTO "attempts" VALUES(13,10,'tygnamyfej325',1,'done','{"y": 0.005975}',NULL,NULL,1798907042.06214,NULL,633274564,'{"kind": "a", "x": 0.605}','{}');
INSERT INTO "attempts" VALUES(14,10,'tblqo6jvokxmp',1,'done','{"y": -0.244}',NULL,NULL,1.79890704206222534181e+09,NULL,633274564,'{"kind": "a", "x": 0.1}','{}');
INSERT INTO "attempts" VALUES(15,10,'trblx4tfqxou4',1,'done','{"y": 0.103975}',NULL,NULL,1.7989070420622344017e+09,NULL,512073020,'{"kind": "b", "x": 0.605}','{}');
INSERT INTO "attempts" VALUES(16,10,'t23sfxdxwqoiw',1,'done','{"y": 0.105975}',NULL,NULL,1.79890704206224203102e+09,NULL,633274564,'{"kind": "b", "x": 0.605}','{}');
INSERT INTO "attempts" VALUES(17,10,'t6dxisf5dmp4j',1,'done','{"y": -0.246}',NULL,NULL,1.79890704206224894519e+09,NULL,512073020,'{"kind": "a", "x": 0.1}','{}');
INSERT INTO "attempts" VALUES(18,10,'t64dlgo7vjmny',1,'done','{"y": 0.003975}',NULL,NULL,1.79890704206225562097e+09,NULL,512073020,'{"kind": "a", "x": 0.605}','{}');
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
INSERT INTO "plan" VALUES(1,'txrbj557usaav','design');
INSERT INTO "plan" VALUES(2,'t6qrung723wbr','design');
INSERT INTO "plan" VALUES(3,'tflnhfxnu3op5','design');
INSERT INTO "plan" VALUES(4,'ttqnkhpitfdo7','design');
INSERT INTO "plan" VALUES(5,'tztvaasctoria','design');
INSERT INTO "plan" VALUES(6,'tsnxsj75qambe','design');
INSERT INTO "plan" VALUES(7,'t7xdq5g27geyq','refine');
INSERT INTO "plan" VALUES(8,'tza4plq7ilkf4','refine');
INSERT INTO "plan" VALUES(9,'tfrytyqlr5kr5','refine');
INSERT INTO "plan" VALUES(10,'tx4ieqfdayvrt','refine');
INSERT INTO "plan" VALUES(11,'tqmsd7vgejqu6','refine');
INSERT INTO "plan" VALUES(12,'tsv3oxbw2x32e','refine');
INSERT INTO "plan" VALUES(13,'tygnamyfej325','confirm');
INSERT INTO "plan" VALUES(14,'tblqo6jvokxmp','confirm');
INSERT INTO "plan" VALUES(15,'trblx4tfqxou4','confirm');
INSERT INTO "plan" VALUES(16,'t23sfxdxwqoiw','confirm');
INSERT INTO "plan" VALUES(17,'t6dxisf5dmp4j','confirm');
INSERT INTO "plan" VALUES(18,'t64dlgo7vjmny','confirm');
CREATE TABLE rounds (
        number INTEGER PRIMARY KEY,
        stage TEXT NOT NULL,
        points TEXT NOT NULL,
        notes TEXT NOT NULL
    );
INSERT INTO "rounds" VALUES(1,'design','[{"kind": "a", "x": 0.1}, {"kind": "a", "x": 0.584}, {"kind": "a", "x": 1.0}, {"kind": "b", "x": 0.5}, {"kind": "b", "x": 0.0}, {"kind": "b", "x": 1.0}]','{"type": "latin_hypercube", "reason": "The budget is small for these factors, so the study opens with only 6 points, spread over the ranges, and spends the rest on refining. Expect most verdicts to stay undecided.", "key": "a2b44856b8953023e228", "points": "0f4662686c4cebd803dc"}');
INSERT INTO "rounds" VALUES(2,'refine','[{"kind": "a", "x": 0.691}, {"kind": "b", "x": 0.647}]','{"aimed": true, "fits": {"{\"kind\":\"a\"}": [-0.221, -0.156, -0.04, 0.017, -0.117, 0.335, 0.006, 0.095], "{\"kind\":\"b\"}": [-0.356, -0.146, -0.036, -0.018, -0.128, 0.328, 0.005, 0.017]}, "fixed": "4ae4acf2f802f6f5210f", "seed": 1904586156}');
INSERT INTO "rounds" VALUES(3,'refine','[{"kind": "a", "x": 0.502}, {"kind": "b", "x": 0.584}]','{"aimed": true, "fits": {"{\"kind\":\"a\"}": [-0.333, -0.165, -0.009, 0.187, -0.1, 0.025, -0.105, -0.064], "{\"kind\":\"b\"}": [-0.491, -0.158, -0.007, 0.17, -0.136, 0.021, -0.088, -0.184]}, "fixed": "4ae4acf2f802f6f5210f", "seed": 1904586156}');
INSERT INTO "rounds" VALUES(4,'refine','[{"kind": "a", "x": 0.605}, {"kind": "b", "x": 0.605}]','{"aimed": true, "fits": {"{\"kind\":\"a\"}": [-0.259, -0.18, -0.007, 0.198, -0.11, -0.037, -0.115, -0.169], "{\"kind\":\"b\"}": [-0.344, -0.193, -0.012, 0.152, -0.132, -0.006, -0.237, -0.411]}, "fixed": "4ae4acf2f802f6f5210f", "seed": 1904586156}');
INSERT INTO "rounds" VALUES(5,'confirm','[{"kind": "b", "x": 0.605}, {"kind": "a", "x": 0.605}, {"kind": "a", "x": 0.1}]','{"fixed": "4ae4acf2f802f6f5210f", "seed": 1904586156, "refined": 6, "searched": "d339ce1280823e009b1c", "seeds": 2, "evidence": "61211b32f56c5565474c", "choice": {"settings": {"kind": "b", "x": 0.605}, "predicted": 0.10372790602448727, "stopped": "budget", "rivals": [{"kind": "a", "x": 0.605}, {"kind": "b", "x": 0.605}], "notes": [["stopped", "Refinement stopped, as the budget is spent. A larger `budget` would continue it."]], "meets": true}}');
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
INSERT INTO "runs" VALUES(1,1798907041.19072,1.79890704119791293141e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(2,1.79890704146951746944e+09,1.7989070419445056915e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(3,1.79890704195237684246e+09,1.79890704195513725276e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(4,1.79890704196303701399e+09,1.79890704198084163669e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(5,1.79890704198548507693e+09,1.79890704198866820335e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(6,1.7989070419943563938e+09,1.79890704201111531262e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(7,1.79890704201570963863e+09,1.7989070420186765194e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(8,1.79890704202533578876e+09,1.79890704204496526714e+09,'waiting','budget','node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(9,1.79890704204965710642e+09,1.79890704205402517318e+09,'waiting',NULL,'node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(10,1.79890704206123065948e+09,1.79890704206476807593e+09,'finished','budget','node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
INSERT INTO "runs" VALUES(11,1.79890704207026648521e+09,1.79890704207321810723e+09,'finished','budget','node',1,1,NULL,'{}','{}',NULL,'1440aa34230c558b2e5c1cffe1ff8cec3cac94e8633ccca3f85abcb65f042e68','[]');
CREATE UNIQUE INDEX one_result ON attempts (trial) WHERE counts;
COMMIT;
PRAGMA user_version = 1;
