package io.sidelock;

/** The end of one call. */
final class Outcome {
  /** The thread that waits for it, or null. */
  final Thread caller;

  private RuntimeException failure;
  private volatile boolean isComplete;

  Outcome(Thread caller) {
    this.caller = caller;
  }

  /** The first word counts, and the others return false. `failure` is null for success. */
  boolean complete(RuntimeException failure) {
    if (isComplete) {
      return false;
    }
    this.failure = failure;
    isComplete = true;
    return true;
  }

  boolean isComplete() {
    return isComplete;
  }

  /** Throws the failure, if there is one, with the stack of the caller. */
  void report() {
    if (failure != null) {
      failure.fillInStackTrace();
      throw failure;
    }
  }
}
