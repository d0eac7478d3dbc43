package io.sidelock;

import static io.sidelock.Nanos.MILLISECOND;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongSupplier;

/**
 * A clock that counts through a suspend, which System.nanoTime does not. For one thread at a time.
 *
 * <p>The wall clock shows a suspend as a leap. Linux's uptime, which is slow to read, tells that
 * from somebody setting the time. Elsewhere each leap counts, which can only end a lease early.
 */
final class Clock {
  private static final long UPTIME_STEP = 10 * MILLISECOND;
  private static final long LEAP = 3 * MILLISECOND;
  private static final long UNKNOWN = Long.MIN_VALUE;

  private final LongSupplier awake;
  private final LongSupplier wall;
  private final LongSupplier uptime;
  private long offset;
  private long wallLead;
  private long uptimeLead;

  Clock() {
    this(System::nanoTime, () -> System.currentTimeMillis() * MILLISECOND, Clock::readUptime);
  }

  /** The uptime is negative if it is not known. */
  Clock(LongSupplier awake, LongSupplier wall, LongSupplier uptime) {
    this.awake = awake;
    this.wall = wall;
    this.uptime = uptime;
    offset = -awake.getAsLong();
    wallLead = wall.getAsLong() - awake.getAsLong();
    uptimeLead = measureUptimeLead();
  }

  /** Nanoseconds since this clock was made. */
  long now() {
    long time = wall.getAsLong();
    long ticks = awake.getAsLong();
    long leap = time - ticks - wallLead;
    if (Math.abs(leap) > LEAP) {
      wallLead += leap;
      long lead = measureUptimeLead();
      if (lead == UNKNOWN || uptimeLead == UNKNOWN) {
        offset += Math.max(leap, 0);
        uptimeLead = lead;
      } else if (lead - uptimeLead > UPTIME_STEP) {
        offset += lead - uptimeLead + UPTIME_STEP;
        uptimeLead = lead;
      }
    }
    return ticks + offset;
  }

  private long measureUptimeLead() {
    long time = uptime.getAsLong();
    return time < 0 ? UNKNOWN : time - awake.getAsLong();
  }

  private static long readUptime() {
    try (InputStream file = new FileInputStream("/proc/uptime")) {
      String text = new String(file.readAllBytes(), StandardCharsets.US_ASCII);
      return (long) (Double.parseDouble(text.split(" ", 2)[0]) * Nanos.SECOND);
    } catch (IOException | NumberFormatException absent) {
      return -1;
    }
  }
}
