EXTRA_DIST += tests/install

# For example: make check-install PYTEST_FLAGS='-k static'
.PHONY: check-install
check-install: all workloads
	$(AM_V_at)$(srcdir)/scripts/install-packages deb check
	$(AM_V_at)PERFTOP_BUILD=$(abs_builddir) /usr/bin/python3 -B -m pytest \
		$(srcdir)/tests/live/check_install.py $(PYTEST_FLAGS)

.PHONY: check-dist-list
check-local: check-dist-list
check-dist-list:
	@$(srcdir)/scripts/check-dist-list $(DISTFILES:$(srcdir)/%=%)
