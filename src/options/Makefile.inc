libperftop_a_SOURCES += \
	src/options/arguments.c src/options/arguments.h \
	src/options/option_table.c \
	src/options/options.c src/options/options.h \
	src/options/parse.c src/options/parse.h \
	src/options/settings.c src/options/settings.h \
	src/options/time_spec.c src/options/time_spec.h
