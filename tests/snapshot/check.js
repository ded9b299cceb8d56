// Usage: node check.js SNAPSHOT TRACE
// Checks what memlab makes of sample.c's snapshot, and that both files are strict JSON.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {getFullHeapFromFile} = require('@memlab/heap-analysis');

const SESSIONS = 1000;
const PAYLOAD = '"edges":[1],\\\n</script>\u00e9\u{1f30a}\ufffd';

function retainingPath(node) {
  const steps = [];
  for (; node.id !== 1; node = node.pathEdge.fromNode)
    steps.unshift(`${node.pathEdge.fromNode.name}.${node.pathEdge.name_or_index}`);
  return steps;
}

async function main(snapshotPath, tracePath) {
  const [, trace] = [snapshotPath, tracePath].map(path => JSON.parse(fs.readFileSync(path)));
  assert.equal(trace.findLast(event => event.name === 'cycle').args.detail, 'snapshot');

  const heap = await getFullHeapFromFile(snapshotPath);
  const objects = new Map();
  heap.nodes.forEach(node => {
    if (node.type === 'object') objects.set(node.name, (objects.get(node.name) ?? 0) + 1);
  });
  assert.deepEqual(objects, new Map([['Cache', 1], ['Session', SESSIONS], [PAYLOAD, SESSIONS]]));

  const cache = heap.getAnyObjectWithClassName('Cache');
  assert.equal(cache.retainedSize, 16 + SESSIONS * (16 + 64));
  const newest = cache.getReferenceNode('newest');
  assert.deepEqual(retainingPath(newest.getReferenceNode('older').getReferenceNode('payload')),
      ['(GC roots).3', '(Handles).0', 'Cache.newest', 'Session.older', 'Session.payload']);

  // The weak edge to the oldest session is the shorter way, and must not count.
  const lastUsed = cache.getReference('last_used');
  assert.equal(lastUsed.type, 'weak');
  assert.equal(lastUsed.toNode.dominatorNode.name, 'Session');
  assert.equal(retainingPath(lastUsed.toNode).length, 2 + SESSIONS);
  console.log('memlab agrees');
}

main(...process.argv.slice(2)).catch(error => {
  console.error(error);
  process.exit(1);
});
