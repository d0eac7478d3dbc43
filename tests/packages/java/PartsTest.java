package io.sidelock;

import static io.sidelock.Nanos.MILLISECOND;
import static io.sidelock.Nanos.SECOND;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import org.junit.Test;

/** The parts that need no sidecar. */
public final class PartsTest {
  private static final long HOUR = 3600 * SECOND;

  private long awake = -5 * HOUR;
  private long asleep;
  private long wallError = 1000 * HOUR;

  private Clock clock(boolean hasUptime) {
    long step = 10 * MILLISECOND;
    return new Clock(
        () -> awake,
        () -> (awake + asleep + wallError) / MILLISECOND * MILLISECOND,
        () -> hasUptime ? (awake + asleep + 6 * HOUR) / step * step : -1);
  }

  @Test
  public void theClockCountsSuspendsAndIgnoresSettingsOfTheTime() {
    Clock clock = clock(true);
    Random random = new Random(1);
    for (int i = 0; i < 10_000; i++) {
      long before = clock.now();
      long passed = random.nextLong(SECOND);
      long slept = random.nextInt(10) == 0 ? SECOND + random.nextLong(HOUR) : 0;
      awake += passed;
      asleep += slept;
      wallError += random.nextInt(10) == 0 ? random.nextLong(-HOUR, HOUR) : 0;
      long excess = clock.now() - before - passed - slept;
      assertTrue(i + ": " + excess, excess >= 0 && excess <= 30 * MILLISECOND);
    }
  }

  @Test
  public void withNoUptimeEachLeapForwardCounts() {
    Clock clock = clock(false);
    asleep += HOUR;
    assertEquals(HOUR, clock.now());
    wallError -= 2 * HOUR;
    assertEquals(HOUR, clock.now());
    asleep += HOUR;
    assertEquals(2 * HOUR, clock.now());
  }

  @Test
  public void addressesAreTakenAsPeopleTypeThem() {
    for (String path : List.of("/a/b.sock", " unix:/a/b.sock\n", "UNIX:///a/b.sock")) {
      assertEquals(new Address("/a/b.sock", 0, false), Address.of(path));
    }
    assertEquals(new Address("my_host", 7479, false), Address.of(" TCP://my_host:7479/ "));
    assertEquals(new Address("[::1]", 1, false), Address.of("tcp://[::1]:1"));
    for (String mistake :
        List.of(
            "host:7479", "tcp://host", "tcp://h:65536", "http://h:1", "'/a'", "a".repeat(107))) {
      assertThrows(mistake, IllegalArgumentException.class, () -> Address.of(mistake));
    }
  }

  @Test
  public void aGarbledFrameIsReadOrCalledMalformed() {
    Random random = new Random(1);
    int malformed = 0;
    for (int i = 0; i < 20_000; i++) {
      byte[] data = {0x0a, 5, 0x08, 3, 0x12, 1, 'x', 0x12, 1, 0};
      data[random.nextInt(data.length)] = (byte) random.nextInt();
      ByteBuffer in = ByteBuffer.allocate(20).putInt(data.length).putInt(7);
      try {
        assertEquals(7, Frame.take(in.put(new byte[] {2, 0}).put(data).flip()).stream());
      } catch (IOException expected) {
        malformed++;
      }
      assertEquals(0, in.remaining());
    }
    assertTrue(malformed > 0);
  }
}
