libperftop_a_SOURCES += \
	src/options/option_table.c src/options/option_table.h \
	src/options/options.c src/options/options.h \
	src/options/time_spec.c src/options/time_spec.h \
	src/options/values.c src/options/values.h
