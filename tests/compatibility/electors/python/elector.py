"""Competes for a Lease: `elector.py PACKAGE LEASE DURATION DEADLINE RETRY`. It exits when it loses."""

import asyncio
import logging
import os
import sys

IDENTITY = os.environ["POD_NAME"]
NAMESPACE = os.environ["POD_NAMESPACE"]
log = logging.getLogger("elector")


def with_kubernetes(lease: str, duration: int, deadline: int, retry: int) -> None:
    from kubernetes import config
    from kubernetes.leaderelection.electionconfig import Config
    from kubernetes.leaderelection.leaderelection import LeaderElection
    from kubernetes.leaderelection.resourcelock.leaselock import LeaseLock

    def started() -> None:
        log.info("started leading")

    def stopped() -> None:
        log.info("stopped leading")

    config.load_kube_config()
    lock = LeaseLock(lease, NAMESPACE, IDENTITY)
    log.info("campaigning")
    LeaderElection(Config(lock, duration, deadline, retry, started, stopped)).run()


async def with_kubernetes_asyncio(lease: str, duration: int, deadline: int, retry: int) -> None:
    from kubernetes_asyncio import config
    from kubernetes_asyncio.client.api_client import ApiClient
    from kubernetes_asyncio.leaderelection.electionconfig import Config
    from kubernetes_asyncio.leaderelection.leaderelection import LeaderElection
    from kubernetes_asyncio.leaderelection.resourcelock.leaselock import LeaseLock

    async def started() -> None:
        log.info("started leading")

    async def stopped() -> None:
        log.info("stopped leading")

    logging.getLogger("kubernetes_asyncio.leaderelection").setLevel(logging.DEBUG)
    await config.load_kube_config()
    async with ApiClient() as client:
        lock = LeaseLock(lease, NAMESPACE, IDENTITY, client)
        log.info("campaigning")
        await LeaderElection(Config(lock, duration, deadline, retry, started, stopped)).run()


def main() -> None:
    logging.basicConfig(
        level=logging.INFO,
        format="%(asctime)s.%(msecs)03dZ %(levelname)s %(name)s: %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%S",
    )
    package, lease = sys.argv[1:3]
    duration, deadline, retry = (int(seconds) for seconds in sys.argv[3:])
    if package == "kubernetes":
        with_kubernetes(lease, duration, deadline, retry)
    else:
        asyncio.run(with_kubernetes_asyncio(lease, duration, deadline, retry))
    sys.exit(1)


if __name__ == "__main__":
    main()
