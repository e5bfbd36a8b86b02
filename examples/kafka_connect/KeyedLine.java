import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Makes each value a line of JSON with the record's "key" and its "document", which is null for a deletion. */
public class KeyedLine implements Transformation<SinkRecord> {
    private final ObjectMapper json = new ObjectMapper();

    @Override
    public SinkRecord apply(SinkRecord record) {
        ObjectNode line = json.createObjectNode();
        line.put("key", (String) record.key());
        line.set("document", json.valueToTree(record.value()));
        return record.newRecord(
                record.topic(), record.kafkaPartition(), null, record.key(), null, line.toString(), record.timestamp());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
