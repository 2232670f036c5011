libperftop_a_SOURCES += src/report/format.c src/report/format.h
libperftop_a_SOURCES += src/report/json.c src/report/json.h
libperftop_a_SOURCES += src/report/json_waits.c src/report/json_waits.h
libperftop_a_SOURCES += src/report/json_writer.c src/report/json_writer.h
libperftop_a_SOURCES += src/report/text.c src/report/text.h
