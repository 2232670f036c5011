libperftop_a_SOURCES += \
	src/verdicts/classify.c src/verdicts/classify.h \
	src/verdicts/syscalls.c src/verdicts/syscalls.h
