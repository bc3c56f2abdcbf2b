-- A target whose run has committed its first and third batches, of two rows each.
CREATE TABLE dst (id INTEGER, v TEXT);
INSERT INTO dst VALUES (1, 'v1'), (2, 'v2'), (5, 'v5'), (6, 'v6');
CREATE TABLE _sluice_progress (run VARCHAR(32) NOT NULL, attempt INT NOT NULL, task INT NOT NULL,
  first_row BIGINT NOT NULL, version INT NOT NULL, recorded_at BIGINT NOT NULL, job VARCHAR(64),
  target VARCHAR(8), owner INT, after_key TEXT, through_key TEXT, written BIGINT, skipped BIGINT,
  filtered BIGINT, dirty BIGINT, adjusted BIGINT, bytes BIGINT,
  PRIMARY KEY (run, attempt, task, first_row));
INSERT INTO _sluice_progress VALUES
  ('01A2C3D4E5F600112233445566778899', 0, -1, 0, 1, 1798880000, 'JOB', 'TARGET', 1,
   NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  ('01A2C3D4E5F600112233445566778899', 1, 0, 0, 1, 1798880000, NULL, NULL, NULL, '', '2', 2, 0, 0, 0, 0, 20),
  ('01A2C3D4E5F600112233445566778899', 1, 0, 4, 1, 1798880000, NULL, NULL, NULL, '4', '6', 2, 0, 0, 0, 0, 20);
