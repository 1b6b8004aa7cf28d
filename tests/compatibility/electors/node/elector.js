// Competes for a Lease: `elector.js LEASE DURATION DEADLINE INTERVAL`. It has no renew deadline.
'use strict'

const { format } = require('node:util')
const { Elector } = require('@codedependant/kubernetes-leader-election')

/**
 * @param {string} level
 * @returns {(...parts: unknown[]) => void} A logger in pino's style, whose first part may be an object.
 */
function printer(level) {
  return (...parts) => {
    const words = typeof parts[0] === 'string' ? parts : parts.slice(1)
    console.log(new Date().toISOString(), level, format(...words))
  }
}

/** @returns {Promise<void>} */
async function main() {
  const [lease, duration, , interval] = process.argv.slice(2)
  const log = { debug: printer('DEBUG'), info: printer('INFO'), error: printer('ERROR'), child: () => log }
  // Without this the package assumes that it is in no cluster, and leads at once. KUBECONFIG says where to connect.
  process.env.KUBERNETES_SERVICE_HOST = '127.0.0.1'
  const elector = new Elector({
    identity: process.env.POD_NAME,
    namespace: process.env.POD_NAMESPACE,
    lease_name: lease,
    lease_duration_sec: Number(duration),
    renew_interval_ms: Number(interval) * 1000,
    auto_close: false,
    log,
  })
  elector.on(elector.EVENTS.LEADERSHIP_ACQUIRED, () => log.info('started leading'))
  elector.on(elector.EVENTS.LEADERSHIP_LOST, () => log.info('stopped leading'))
  log.info('campaigning')
  await elector.start()
  // The package's standbys try three times and then only when the Lease is deleted, so this keeps them trying.
  setInterval(() => {
    if (!elector.current_leader) {
      elector.tryToBecomeLeader()
    }
  }, Number(interval) * 1000)
}

main()
