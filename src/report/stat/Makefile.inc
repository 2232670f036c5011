libperftop_a_SOURCES += \
	src/report/stat/json.c \
	src/report/stat/runs.c src/report/stat/runs.h \
	src/report/stat/text.c
