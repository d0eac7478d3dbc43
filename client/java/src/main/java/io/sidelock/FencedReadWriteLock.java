package io.sidelock;

import java.util.concurrent.locks.ReadWriteLock;

/**
 * The shared and the exclusive lock on one name. A writer may take the read lock too, and keeps it
 * when it unlocks the write lock. A reader that asks for the write lock is refused.
 */
public record FencedReadWriteLock(FencedLock readLock, FencedLock writeLock)
    implements ReadWriteLock {}
