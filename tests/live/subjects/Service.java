// SPDX-License-Identifier: GPL-2.0-or-later
// Service PLOT [ARGUMENT...]: a Java service in some kind of trouble. It prints a line once it is
// under way, and answers each line of input with its own measurements.
package com.shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.commons.pool2.*;
import org.apache.commons.pool2.impl.*;

public class Service {
    interface Job {
        void run() throws Exception;
    }

    static class Ledger {}

    // Its `name` is not the thread's.
    static class Handler extends Thread {
        final String name = "a field of the subclass";

        Handler(Runnable body, String name) {
            super(body, name);
            setDaemon(true);
        }
    }

    static final AtomicLongArray sleptNs = new AtomicLongArray(3);
    static volatile Object sink;
    static long sum;

    static void start(String name, Job job) {
        new Handler(() -> {
            try {
                job.run();
            } catch (Exception error) {
                throw new RuntimeException(error);
            }
        }, name).start();
    }

    static void repeat(int count, Job job) {
        for (int i = 0; i < count; i++)
            start("request-handler-number-" + i, () -> {
                for (;;)
                    job.run();
            });
    }

    static Object newLock(String kind) {
        return kind.equals("monitor") ? new Ledger() : new ReentrantLock();
    }

    static void holding(Object lock, Job job) throws Exception {
        if (lock instanceof ReentrantLock) {
            ((ReentrantLock)lock).lock();
            try {
                job.run();
            } finally {
                ((ReentrantLock)lock).unlock();
            }
        } else {
            synchronized (lock) {
                job.run();
            }
        }
    }

    static void refreshCache(int millis) throws Exception {
        if (millis > 0)
            Thread.sleep(millis);
    }

    static void lookUp(Object lock, int millis) throws Exception {
        holding(lock, () -> refreshCache(millis));
    }

    static void transfer(Object first, Object second, CyclicBarrier bothHold) throws Exception {
        holding(first, () -> {
            bothHold.await();
            holding(second, () -> {});
        });
    }

    static void queryBackend(Socket socket) throws Exception {
        socket.getOutputStream().write("query\n".getBytes());
        socket.getInputStream().read(new byte[1 << 16]);
    }

    static void borrowAndQuery(Callable<Socket> borrow) throws Exception {
        queryBackend(borrow.call());
    }

    static class Commons {
        static Callable<Socket> pool(Callable<Socket> connect) {
            var pool = new GenericObjectPool<Socket>(new BasePooledObjectFactory<Socket>() {
                public Socket create() throws Exception {
                    return connect.call();
                }

                public PooledObject<Socket> wrap(Socket socket) {
                    return new DefaultPooledObject<>(socket);
                }
            });
            pool.setMaxTotal(2);
            return pool::borrowObject;
        }
    }

    static void nap(int which) throws Exception {
        long began = System.nanoTime();

        Thread.sleep(5);
        sleptNs.addAndGet(which, System.nanoTime() - began);
    }

    static void browse() throws Exception {
        nap(0);
    }

    static void search() throws Exception {
        nap(1);
    }

    static void checkout() throws Exception {
        nap(2);
    }

    static long mix(long value) {
        return value * 6364136223846793005L ^ value >>> 29;
    }

    static void renderReport() {
        for (int i = 0; i < 1000; i++)
            sum = mix(sum + i);
    }

    static void begin(String[] args) throws Exception {
        var backend = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        Callable<Socket> connect = () -> new Socket(backend.getInetAddress(), backend.getLocalPort());

        sink = backend;
        switch (args[0]) {
        case "lock":
            Object lock = newLock(args[1]);
            // Before the warm-up, since a second kind of Job undoes what was compiled.
            Job serve = () -> {
                lookUp(lock, 30);
                Thread.sleep(1);
            };
            // With the slow path too, or else the compiler would leave that out.
            for (int i = 0; i < Integer.parseInt(args[2]); i++)
                lookUp(lock, i % 2000 == 0 ? 1 : 0);
            repeat(6, serve);
            break;
        case "deadlock":
            Object a = newLock(args[1]), b = newLock(args[2]);
            var bothHold = new CyclicBarrier(2);
            start("debit", () -> transfer(a, b, bothHold));
            start("credit", () -> transfer(b, a, bothHold));
            break;
        case "pool":
            Callable<Socket> borrow = args[1].equals("commons")
                ? Commons.pool(connect)
                : new LinkedBlockingQueue<>(java.util.List.of(connect.call(), connect.call()))::take;
            repeat(12, () -> borrowAndQuery(borrow));
            break;
        case "http":
            var address = URI.create("http://127.0.0.1:" + backend.getLocalPort());
            start("client", () -> HttpClient.newHttpClient().send(
                HttpRequest.newBuilder(address).build(), HttpResponse.BodyHandlers.ofString()));
            break;
        case "idle":
            ((ThreadPoolExecutor)Executors.newFixedThreadPool(4)).prestartAllCoreThreads();
            Executors.newScheduledThreadPool(1).schedule(() -> {}, 1, TimeUnit.HOURS);
            new java.util.Timer("timer").schedule(new java.util.TimerTask() {
                public void run() {}
            }, 600_000);
            ForkJoinPool.commonPool().submit(() -> {}).get();
            break;
        case "naps":
            Job[] pages = {Service::browse, Service::browse, Service::browse, Service::search,
                           Service::search, Service::checkout};
            repeat(4, () -> pages[ThreadLocalRandom.current().nextInt(pages.length)].run());
            start("collector", () -> {
                for (;;) {
                    Thread.sleep(300);
                    System.gc();
                }
            });
            break;
        case "burn":
            repeat(1, Service::renderReport);
            break;
        case "names":
            start("na\u001b[2Jme \"\ud83d\ude00", () -> Thread.sleep(600_000));
            break;
        case "workers":
            for (int i = 0; i < Integer.parseInt(args[1]); i++) {
                var own = new Ledger();
                repeat(1, () -> {
                    Thread.sleep(ThreadLocalRandom.current().nextInt(2, 19));
                    lookUp(own, 0);
                });
            }
            break;
        }
    }

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));

        begin(args);
        System.out.println("{}");
        while (input.readLine() != null)
            System.out.printf("{\"browse\": %d, \"search\": %d, \"checkout\": %d}%n", sleptNs.get(0),
                              sleptNs.get(1), sleptNs.get(2));
    }
}
