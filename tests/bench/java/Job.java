import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One line of work for a driver. The words are described in ../c/job.h. */
record Job(Map<String, String> words) {
    static Job parse(String line) {
        Map<String, String> words = new HashMap<>();
        for (String word : line.trim().split(" +")) {
            String[] parts = word.split("=", 2);
            words.put(parts[0], parts[1]);
        }
        return new Job(words);
    }

    String text(String key) {
        return words.getOrDefault(key, "");
    }

    int number(String key) {
        return Integer.parseInt(words.getOrDefault(key, "0"));
    }

    long nanos() {
        return (long) (Double.parseDouble(text("seconds")) * 1e9);
    }

    List<String> pods() {
        return List.of(text("pods").split(","));
    }

    String nameOf(int caller) {
        return number("hot") == 1 ? text("name") : text("name") + ":" + caller;
    }
}
