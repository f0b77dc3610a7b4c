import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.concurrent.FutureTask;

/** Commits with JDBC and HikariCP until its input ends. */
public class Client {
    public static void main(String[] args) throws Exception {
        var env = System.getenv();
        try (var pool = new HikariDataSource()) {
            pool.setJdbcUrl("jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/" + env.get("PGDATABASE"));
            pool.setUsername(env.get("PGUSER"));
            pool.setPassword(env.get("PGPASSWORD"));
            // A connection that the pool silently replaces lacks the setting.
            onEach(pool, "set app.client = 'jdbc'");
            var input = new FutureTask<>(() -> System.in.read());
            var reader = new Thread(input);
            reader.setDaemon(true);
            reader.start();
            int commits = 0;
            for (; !input.isDone(); commits++) {
                try (var connection = pool.getConnection();
                        var insert = connection.prepareStatement("insert into commits (client, n) values (current_setting('app.client'), ?)")) {
                    connection.setAutoCommit(false);
                    insert.setInt(1, commits);
                    insert.executeUpdate();
                    connection.commit();
                }
                Thread.sleep(50);
            }
            onEach(pool, "show app.client");
            System.out.println("processed: " + commits);
        }
    }

    static void onEach(HikariDataSource pool, String sql) throws Exception {
        var all = new ArrayList<Connection>();
        do {
            all.add(pool.getConnection());
        } while (all.size() < pool.getMaximumPoolSize());
        for (var connection : all) {
            try (connection; var statement = connection.createStatement()) {
                statement.execute(sql);
            }
        }
    }
}
