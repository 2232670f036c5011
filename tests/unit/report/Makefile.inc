UNIT_TESTS += tests/unit/report/test_json
tests_unit_report_test_json_SOURCES = tests/unit/report/test_json.c
UNIT_TESTS += tests/unit/report/test_formats
tests_unit_report_test_formats_SOURCES = tests/unit/report/test_formats.c
UNIT_TESTS += tests/unit/report/test_stat
tests_unit_report_test_stat_SOURCES = tests/unit/report/test_stat.c
UNIT_TESTS += tests/unit/report/test_verdicts
tests_unit_report_test_verdicts_SOURCES = tests/unit/report/test_verdicts.c
