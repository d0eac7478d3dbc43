package io.sidelock;

/** The sidecar or Redis gave no usable answer in time. This says nothing about who has the lock. */
public final class UnavailableException extends SidelockException {
  private static final long serialVersionUID = 1;

  UnavailableException(String message) {
    super(message);
  }
}
