libperftop_a_SOURCES += \
	src/doctor/checks.c src/doctor/checks.h \
	src/doctor/test_process.c src/doctor/test_process.h
