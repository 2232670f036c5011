libperftop_a_SOURCES += \
	ui/term/grid.c ui/term/grid.h \
	ui/term/job_control.c ui/term/job_control.h \
	ui/term/keys.c ui/term/keys.h \
	ui/term/restore.c ui/term/restore.h \
	ui/term/terminal.c ui/term/terminal.h \
	ui/term/theme.c ui/term/theme.h
