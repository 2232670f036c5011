UNIT_TESTS += tests/unit/base/test_containers
tests_unit_base_test_containers_SOURCES = tests/unit/base/test_containers.c
UNIT_TESTS += tests/unit/base/test_decoding
tests_unit_base_test_decoding_SOURCES = tests/unit/base/test_decoding.c
UNIT_TESTS += tests/unit/base/test_sums
tests_unit_base_test_sums_SOURCES = tests/unit/base/test_sums.c
UNIT_TESTS += tests/unit/base/test_channel
tests_unit_base_test_channel_SOURCES = tests/unit/base/test_channel.c
