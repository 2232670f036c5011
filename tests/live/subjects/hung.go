// SPDX-License-Identifier: GPL-2.0-or-later

// hung: one goroutine sleeps in C code with a mutex, and the other waits for that.
package main

// #include <unistd.h>
import "C"

import (
	"fmt"
	"sync"
)

var cache sync.Mutex

//go:noinline
func callLibrary() {
	C.sleep(600)
}

//go:noinline
func lookUp() {
	cache.Lock()
}

func main() {
	cache.Lock()
	go callLibrary()
	fmt.Println("{}")
	lookUp()
}
