// SPDX-License-Identifier: GPL-2.0-or-later

// service IDLERS: 49 goroutines wait for a mutex, 8 for a backend that never answers, and so many
// for a job. One connection is kept alive. It prints a line once they all do.
package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

var cache sync.Mutex

//go:noinline
func lookUp() {
	cache.Lock()
	time.Sleep(time.Hour)
}

//go:noinline
func callBackend(address string) {
	http.Get("http://" + address)
}

//go:noinline
func awaitJob(jobs chan int) {
	<-jobs
}

func count(function string) int {
	dump := make([]byte, 1<<20)
	return strings.Count(string(dump[:runtime.Stack(dump, true)]), function)
}

func main() {
	backend, _ := net.Listen("tcp", "127.0.0.1:0")
	idlers, _ := strconv.Atoi(os.Args[1])
	jobs := make(chan int)

	front, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(front, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	http.Get("http://" + front.Addr().String())

	for i := 0; i < 50; i++ {
		go lookUp()
	}
	for i := 0; i < 8; i++ {
		go callBackend(backend.Addr().String())
	}
	for count("lockSlow(") < 49 || count("(*persistConn).roundTrip(") < 8 {
		time.Sleep(time.Millisecond)
	}
	for i := 0; i < idlers; i++ {
		go awaitJob(jobs)
	}
	// A process that never runs is counted only once.
	go func() {
		for range time.Tick(100 * time.Millisecond) {
		}
	}()
	fmt.Println("{}")
	bufio.NewReader(os.Stdin).ReadString('\n')
	runtime.KeepAlive(backend)
}
