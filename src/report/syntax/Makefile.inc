libperftop_a_SOURCES += \
	src/report/syntax/escape.c src/report/syntax/escape.h \
	src/report/syntax/json_writer.c src/report/syntax/json_writer.h
