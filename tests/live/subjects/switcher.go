// SPDX-License-Identifier: GPL-2.0-or-later
// Goroutines that leave their own stacks: for C, for the runtime's system stack, and for the vdso.
package main

/*
#include <unistd.h>
__thread int calls;
__attribute__((noinline)) void drive(void) { usleep(50000); calls++; }
*/
import "C"

import (
	"fmt"
	"runtime"
	"time"
)

var garbage [][]byte

//go:noinline
func query() { C.drive() }

//go:noinline
func trace() { runtime.Callers(0, make([]uintptr, 16)) }

//go:noinline
func grow(depth int) int {
	var room [100]int
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + room[depth%100]
}

func main() {
	go func() {
		for {
			query()
		}
	}()
	fmt.Println("{}")
	for done := make(chan int); ; <-done {
		for end := time.Now().Add(time.Millisecond); time.Now().Before(end); {
		}
		for i := 0; i < 1000; i++ {
			trace()
			garbage = append(garbage[:i%100], make([]byte, 1000))
		}
		go func() { done <- grow(20) }()
	}
}
