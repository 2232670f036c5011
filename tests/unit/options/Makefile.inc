UNIT_TESTS += tests/unit/options/test_values
tests_unit_options_test_values_SOURCES = tests/unit/options/test_values.c
UNIT_TESTS += tests/unit/options/test_time_spec
tests_unit_options_test_time_spec_SOURCES = tests/unit/options/test_time_spec.c
UNIT_TESTS += tests/unit/options/test_settings
tests_unit_options_test_settings_SOURCES = tests/unit/options/test_settings.c
