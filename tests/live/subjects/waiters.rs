// SPDX-License-Identifier: GPL-2.0-or-later
// Threads that wait in generics, closures and the standard library.
use std::sync::mpsc::{channel, Receiver};
use std::thread;
use std::time::Duration;

struct Queue<T>(Receiver<T>);

impl<T> Queue<T> {
    #[inline(never)]
    fn pop(&self) -> T {
        self.0.recv().unwrap()
    }
}

fn main() {
    let (_sender, receiver) = channel::<u64>();
    let consumer = thread::spawn(move || println!("{}", Queue(receiver).pop()));
    thread::spawn(|| thread::sleep(Duration::from_secs(600)));
    println!("{{}}");
    consumer.join().unwrap();
}
