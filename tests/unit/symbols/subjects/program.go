// SPDX-License-Identifier: GPL-2.0-or-later
package main

import (
	"runtime"
	"syscall"
)

// Keeps main on the first thread, the only one that the test traces.
func init() { runtime.LockOSThread() }

//go:noinline
func inner() { syscall.Getppid() }

func main() { inner() }
