libperftop_a_SOURCES += \
	src/report/profiles/folded.c \
	src/report/profiles/pprof.c \
	src/report/profiles/profiles.h \
	src/report/profiles/remarks.c src/report/profiles/remarks.h \
	src/report/profiles/svg.c \
	src/report/profiles/svg_assets.c src/report/profiles/svg_assets.h
