UNIT_TESTS += tests/unit/report/test_json
tests_unit_report_test_json_SOURCES = tests/unit/report/test_json.c
