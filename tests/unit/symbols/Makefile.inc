# The tests compile their subjects themselves, each in many ways.
SUBJECT_SOURCES = tests/unit/symbols/subject.h tests/unit/symbols/subject.c
AM_CPPFLAGS += -DSUBJECTS_DIR='"$(abs_srcdir)/tests/unit/symbols/subjects"'
EXTRA_DIST += tests/unit/symbols/subjects

UNIT_TESTS += tests/unit/symbols/test_unwind
tests_unit_symbols_test_unwind_SOURCES = tests/unit/symbols/test_unwind.c $(SUBJECT_SOURCES)
UNIT_TESTS += tests/unit/symbols/test_files
tests_unit_symbols_test_files_SOURCES = tests/unit/symbols/test_files.c $(SUBJECT_SOURCES)
UNIT_TESTS += tests/unit/symbols/test_names
tests_unit_symbols_test_names_SOURCES = tests/unit/symbols/test_names.c
UNIT_TESTS += tests/unit/symbols/test_decode
tests_unit_symbols_test_decode_SOURCES = tests/unit/symbols/test_decode.c
UNIT_TESTS += tests/unit/symbols/test_text
tests_unit_symbols_test_text_SOURCES = tests/unit/symbols/test_text.c
UNIT_TESTS += tests/unit/symbols/test_frames
tests_unit_symbols_test_frames_SOURCES = tests/unit/symbols/test_frames.c $(SUBJECT_SOURCES)
UNIT_TESTS += tests/unit/symbols/test_inference
tests_unit_symbols_test_inference_SOURCES = tests/unit/symbols/test_inference.c
