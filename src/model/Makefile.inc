libperftop_a_SOURCES += src/model/filter.c src/model/filter.h
libperftop_a_SOURCES += src/model/interval.c src/model/interval.h
libperftop_a_SOURCES += src/model/reason.c src/model/reason.h
libperftop_a_SOURCES += src/model/rollup.c src/model/rollup.h
libperftop_a_SOURCES += src/model/session.c src/model/session.h
libperftop_a_SOURCES += src/model/source.h
libperftop_a_SOURCES += src/model/stack.c src/model/stack.h
libperftop_a_SOURCES += src/model/usage.c src/model/usage.h
