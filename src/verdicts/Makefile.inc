libperftop_a_SOURCES += \
	src/verdicts/classify.c src/verdicts/classify.h \
	src/verdicts/judgement.h \
	src/verdicts/limits.c \
	src/verdicts/network.c \
	src/verdicts/syscalls.c src/verdicts/syscalls.h
