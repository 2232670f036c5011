// SPDX-License-Identifier: GPL-2.0-or-later
// service.js PLOT: a Node.js service whose event loop is blocked, through functions of each kind.
const { execSync } = require('child_process');
const fs = require('fs');

const plots = {
  exec: () => execSync('sleep 600'),
  fifo: () => fs.readFileSync(process.argv[3]),
  read: () => fs.readFileSync(0),
};

class Uploads {
  makeThumbnail(block) {
    // A function whose variables are captured keeps their names before its own.
    let width = 64, height = 48;
    const resize = () => block(width++, height++);

    return [1].map(function () { return resize(); });
  }
}

function handleUpload() {
  fs.writeSync(1, '{}\n');
  new Uploads().makeThumbnail(plots[process.argv[2]]);
}

setTimeout(handleUpload);
