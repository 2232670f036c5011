// SPDX-License-Identifier: GPL-2.0-or-later
// queues mutex|full|pool: three threads named "worker" wait for a mutex that main holds, to send on a
// full channel, or for jobs from one receiver behind a mutex.
use std::sync::{mpsc, Arc, Mutex};
use std::thread;

fn main() {
    let plot = std::env::args().nth(1).unwrap();
    let (sender, receiver) = mpsc::sync_channel::<u32>(0);
    let receiver = Arc::new(Mutex::new(receiver));
    let _held = (plot == "mutex").then(|| receiver.lock().unwrap());

    for _ in 0..3 {
        let (sender, receiver, sends) = (sender.clone(), receiver.clone(), plot == "full");
        let work = move || loop {
            if sends {
                sender.send(1).unwrap();
            } else {
                receiver.lock().unwrap().recv().unwrap();
            }
        };
        thread::Builder::new().name("worker".into()).spawn(work).unwrap();
    }
    println!("{{}}");
    thread::sleep(std::time::Duration::from_secs(600));
}
