// SPDX-License-Identifier: GPL-2.0-or-later
package main

import (
	"runtime"
	"syscall"
)

// Keeps main on the first thread, where the test looks for it.
func init() { runtime.LockOSThread() }

//go:noinline
func await() {
	syscall.Write(1, []byte("{}\n"))
	syscall.Read(0, make([]byte, 1))
}

func main() { await() }
