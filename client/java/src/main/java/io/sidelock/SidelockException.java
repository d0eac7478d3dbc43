package io.sidelock;

import java.util.regex.Pattern;

/** Why a call did not succeed. The message names the cause, and is one line that is safe to log. */
public abstract sealed class SidelockException extends RuntimeException
    permits BusyException, DoneException, LostException, UnavailableException {
  private static final long serialVersionUID = 1;
  private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

  SidelockException(String message) {
    super(printable(message));
  }

  static String printable(String text) {
    return UNPRINTABLE
        .matcher(text)
        .replaceAll(found -> "\\\\u{" + Integer.toHexString(found.group().codePointAt(0)) + "}");
  }
}
