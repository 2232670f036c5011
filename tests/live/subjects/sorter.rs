// SPDX-License-Identifier: GPL-2.0-or-later
// Sorts for ever, in the standard library's generics.
use std::collections::BTreeMap;

fn main() {
    let mut state = 1u32;
    println!("{{}}");
    loop {
        let mut items: Vec<u32> = (0..4096)
            .map(|_| {
                state = state.wrapping_mul(1664525).wrapping_add(1013904223);
                state >> 22
            })
            .collect();
        items.sort_by(|a, b| b.cmp(a));
        let mut counts = BTreeMap::new();
        for item in items {
            *counts.entry(item.to_string()).or_insert(0) += 1;
        }
    }
}
