libperftop_a_SOURCES += \
	src/cmd/diff.c \
	src/cmd/doctor.c \
	src/cmd/live_producer.c src/cmd/live_producer.h \
	src/cmd/report.c \
	src/cmd/stat.c \
	src/cmd/subcommand.c src/cmd/subcommand.h \
	src/cmd/watch.c src/cmd/watch.h \
	src/cmd/why.c

bin_PROGRAMS += perftop
perftop_SOURCES = src/cmd/main.c
perftop_LDADD = $(PERFTOP_LIBS)
