import io.sidelock.Sidelock;
import io.sidelock.shedlock.SidelockProvider;
import java.nio.file.Files;
import java.nio.file.Path;
import net.javacrumbs.shedlock.core.LockAssert;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;

/** A scheduled job that runs until the test makes a file in $JOB_FOLDER, named after its token. */
@Configuration(proxyBeanMethods = false)
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "10m")
public class SpringJob {
  /** Both methods share one thread, so the ticks show that runs of the job are skipped. */
  public static class Report {
    @Scheduled(fixedDelay = 100)
    public void tick() {
      System.out.println("tick");
    }

    @Scheduled(fixedDelay = 100)
    @SchedulerLock(name = "report")
    public void run() {
      LockAssert.assertLocked();
      long token = SidelockProvider.currentLease().token();
      System.out.println("started " + token);
      try {
        while (!Files.exists(Path.of(System.getenv("JOB_FOLDER"), Long.toString(token)))) {
          Thread.sleep(10);
        }
        System.out.println("finished " + token);
      } catch (InterruptedException loss) {
        System.out.println("interrupted " + token);
      }
    }
  }

  @Bean
  Sidelock sidelock() {
    return new Sidelock();
  }

  @Bean
  LockProvider lockProvider(Sidelock sidelock) {
    return new SidelockProvider(sidelock);
  }

  @Bean
  Report report() {
    return new Report();
  }

  public static void main(String[] arguments) {
    new AnnotationConfigApplicationContext(SpringJob.class).registerShutdownHook();
  }
}
