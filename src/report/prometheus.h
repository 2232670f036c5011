// SPDX-License-Identifier: GPL-2.0-or-later
// Prometheus's text format. docs/formats.md lists the metrics.
#pragma once

#include <stdio.h>

#include "report/metrics.h"

// `latest` is the last interval that was added. The caller checks the stream.
void prometheus_write(FILE *out, const struct metrics *metrics, const struct interval *latest);
