libperftop_a_SOURCES += \
	src/regions/probe.c src/regions/probe.h \
	src/regions/probe_decode.c src/regions/probe_decode.h \
	src/regions/probe_exits.c \
	src/regions/probe_file.c \
	src/regions/probe_function.c \
	src/regions/probe_parts.h \
	src/regions/probe_plan.c src/regions/probe_plan.h \
	src/regions/probe_usdt.c
