AC_INIT([perftop], [0.2.0])
AC_CONFIG_SRCDIR([src/model/interval.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign tar-ustar subdir-objects nostdinc -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

dnl PERFTOP_MISSING(what, Debian package). All are collected, so that one run names them all.
AC_DEFUN([PERFTOP_MISSING], [missing="${missing:+$missing, }$1"; packages="$packages $2"])
dnl PERFTOP_LIBRARY(prefix, pkg-config module, Debian package)
AC_DEFUN([PERFTOP_LIBRARY], [PKG_CHECK_MODULES([$1], [$2], [], [PERFTOP_MISSING([$2], [$3])])])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: apt-get install pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [PERFTOP_MISSING([pkg-config], [pkg-config])])

AC_ARG_ENABLE([static-binary],
              [AS_HELP_STRING([--enable-static-binary], [link a perftop that needs no library])])
AM_CONDITIONAL([STATIC_BINARY], [test "$enable_static_binary" = yes])
AS_IF([test "$enable_static_binary" = yes], [
    AC_DEFINE([STATIC_BINARY], [1], [Define if no library can be loaded at run time.])
    PKG_CONFIG=${PKG_CONFIG:+$PKG_CONFIG --static}
    AC_PATH_PROG([INFOCMP], [infocmp])
    AS_IF([test -z "$INFOCMP"], [PERFTOP_MISSING([infocmp], [ncurses-bin])])
])

AC_ARG_VAR([CLANG], [compiler for the BPF programs])
AC_ARG_VAR([BPFTOOL], [bpftool, which embeds the BPF programs])
AC_CHECK_PROG([CLANG], [clang], [clang])
AS_IF([test -z "$CLANG"], [PERFTOP_MISSING([clang], [clang])],
      [! $CLANG --version >/dev/null 2>&1],
      [AC_MSG_ERROR([CLANG=$CLANG was not found. Install it, or name another])],
      [! echo '__has_builtin(__builtin_preserve_type_info)' |
       $CLANG -target bpf -E -P - 2>/dev/null | grep -qw 1],
      [AC_MSG_ERROR([$CLANG is older than clang 12, or cannot compile for BPF. Install a newer one,
and name it, as with CLANG=clang-13])])
AS_IF([test -z "$BPFTOOL"], [AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin:/sbin])])
AS_IF([test -z "$BPFTOOL"], [PERFTOP_MISSING([bpftool], [bpftool])],
      [! command -v "$BPFTOOL" >/dev/null],
      [AC_MSG_ERROR([BPFTOOL=$BPFTOOL was not found. Give its whole path])],
      [! "$BPFTOOL" gen help 2>&1 | grep -q 'gen object'],
      [AC_MSG_ERROR([$BPFTOOL cannot run "gen object": it is older than Linux 5.13, or is Ubuntu's
wrapper without a tool for this kernel. Set BPFTOOL to one that can, such as /usr/lib/linux-tools/*/bpftool])])

AS_IF([test -n "$PKG_CONFIG" && $PKG_CONFIG --exists 'libbpf < 1.1'],
      [AC_MSG_ERROR([libbpf $($PKG_CONFIG --modversion libbpf) is too old. Build 1.1 or later and set PKG_CONFIG_PATH,
or copy the binary that scripts/build-static makes on a newer system])])
PERFTOP_LIBRARY([LIBBPF], [libbpf >= 1.1], [libbpf-dev])
PERFTOP_LIBRARY([LIBDW], [libdw], [libdw-dev])
PERFTOP_LIBRARY([LIBELF], [libelf], [libelf-dev])
PERFTOP_LIBRARY([LIBUNWIND], [libunwind-generic], [libunwind-dev])
PERFTOP_LIBRARY([LZMA], [liblzma], [liblzma-dev])
PERFTOP_LIBRARY([NCURSES], [ncursesw], [libncurses-dev])
PERFTOP_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
PERFTOP_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [AC_SUBST([LIBIBERTY_LIBS], [-liberty])],
             [PERFTOP_MISSING([libiberty], [libiberty-dev])])
dnl Before glibc 2.34 these have libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])
dnl Unless the binary is static, these are loaded at run time, when they are needed.
PERFTOP_LIBRARY([CAPSTONE], [capstone], [libcapstone-dev])
AC_CHECK_HEADER([perfmon/pfmlib.h], [], [PERFTOP_MISSING([libpfm4], [libpfm4-dev])])
AC_CHECK_HEADER([elfutils/debuginfod.h], [],
                [PERFTOP_MISSING([libdebuginfod], [libdebuginfod-dev])])

AC_ARG_ENABLE([tests], [AS_HELP_STRING([--disable-tests], [build without cmocka and the tests])])
AS_IF([test "$enable_tests" != no], [PERFTOP_LIBRARY([CMOCKA], [cmocka], [libcmocka-dev])])
AM_CONDITIONAL([TESTS_ENABLED], [test "$enable_tests" != no])

AS_IF([test -n "$missing"],
      [AC_MSG_ERROR([missing: $missing. On Debian: apt-get install$packages])])

AS_CASE([$host_cpu],
        [x86_64], [BPF_ARCH=x86],
        [aarch64], [BPF_ARCH=arm64],
        [AC_MSG_ERROR([perftop runs on x86-64 and arm64, not on $host_cpu])])
AC_SUBST([BPF_ARCH])
dnl Debian keeps <asm/types.h> in a folder for each architecture, and Red Hat does not.
AS_IF([multiarch=`$CC -print-multiarch 2>/dev/null` && test -n "$multiarch"],
      [BPF_INCLUDES="-idirafter /usr/include/$multiarch"])
AC_SUBST([BPF_INCLUDES])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
