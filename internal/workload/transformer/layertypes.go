package transformer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const maxLayers = 100_000

// The blocks of a layer, as transformers names them.
const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
	chunkedAttention = "chunked_attention"
	linearAttention  = "linear_attention"
	denseMLP         = "mlp"
	mixtureOfExperts = "moe"
)

// layerType is all that differs between the layers of one model.
type layerType struct {
	attention, mlp string // either may be empty
	ownIndexer     bool
	sharedKeys     bool   // it uses an earlier layer's keys and values
	override       string // its entry in per_layer_config, as text
}

// layerTypes also returns each layer's entry in per_layer_config.
func (c *config) layerTypes() ([]layerType, map[int]fields) {
	count := c.layerCount()
	if c.err != nil {
		return nil, nil
	}
	blocks, sparse, indexed, overrides := c.blocks(count), c.sparseLayers(count), c.indexedLayers(count), c.overrides(count)
	c.perLayer("attn_type_list", count, map[string]string{"1": fullAttention}) // MiniMax's 0 is lightning attention
	firstShared := count - int(c.count("num_kv_shared_layers"))
	if firstShared < 1 {
		c.fail(`"num_kv_shared_layers" must be less than the %d layers`, count)
	}
	if c.err != nil {
		return nil, nil
	}
	types := make([]layerType, count)
	for i, block := range blocks {
		t := layerType{attention: block, ownIndexer: indexed[i], sharedKeys: i >= firstShared}
		switch {
		case block == denseMLP || block == mixtureOfExperts:
			t.attention, t.mlp = "", block
		case c.oneBlock:
		case sparse[i]:
			t.mlp = mixtureOfExperts
		default:
			t.mlp = denseMLP
		}
		if overrides[i] != nil {
			t.override = fmt.Sprint(overrides[i])
		}
		types[i] = t
	}
	return types, overrides
}

func (c *config) layerCount() int {
	var count int
	if c.oneBlock { // its list of blocks overrules num_hidden_layers
		blocks, spelling := c.list("layer_types")
		count = len(blocks)
		if count == 0 {
			c.fail("%q is missing", spelling)
		}
	} else {
		count = int(c.required("num_hidden_layers"))
	}
	if count > maxLayers {
		c.fail("the model has %d layers, and gocomm takes at most %d", count, maxLayers)
	}
	return count
}

// perLayer reads a list with an entry for each layer, and returns what the entries mean, or nil.
func (c *config) perLayer(name string, count int, meanings map[string]string) []string {
	items, spelling := c.list(name)
	if items == nil {
		return nil
	}
	if len(items) != count {
		c.fail("%q has %d entries, but the model has %d layers", spelling, len(items), count)
		return nil
	}
	for i, item := range items {
		if meanings[item] == "" {
			c.fail("layer %d is %.40q in %q, which gocomm does not know in a %s model", i, item, spelling, c.modelType)
			return nil
		}
		items[i] = meanings[item]
	}
	return items
}

// blocks returns each layer's kind of attention, or for a family with one block in a layer, that block.
func (c *config) blocks(count int) []string {
	known := map[string]string{fullAttention: fullAttention, slidingAttention: slidingAttention, chunkedAttention: chunkedAttention}
	if c.linear != nil {
		known[linearAttention] = linearAttention
	}
	if c.attention == indexedLatent {
		known["deepseek_sparse_attention"] = fullAttention
	}
	if c.oneBlock {
		maps.Copy(known, map[string]string{
			"M": linearAttention, "mamba": linearAttention, "*": fullAttention, "attention": fullAttention,
			"-": denseMLP, denseMLP: denseMLP, "E": mixtureOfExperts, mixtureOfExperts: mixtureOfExperts,
		})
	}
	blocks := c.perLayer("layer_types", count, known)
	if blocks == nil {
		blocks = c.unlistedBlocks(count)
	}
	if c.gemma4 {
		blocks[count-1] = fullAttention // whatever the config says
	}
	return blocks
}

func (c *config) unlistedBlocks(count int) []string {
	blocks := slices.Repeat([]string{fullAttention}, count)
	interval := int(c.optional("full_attention_interval", maxLayers+1))
	firstSliding := count
	if c.holds("use_sliding_window") {
		firstSliding = int(c.count("max_window_layers"))
	}
	for i := range blocks {
		switch {
		case c.local != "" && (i+1)%interval != 0:
			blocks[i] = c.local
		case i >= firstSliding:
			blocks[i] = slidingAttention
		}
	}
	return blocks
}

// sparseLayers reports for each layer whether it has experts. Families say so in different fields.
func (c *config) sparseLayers(count int) []bool {
	sparse := make([]bool, count)
	if c.experts == nil || c.oneBlock || !c.holds(c.experts.enabled) {
		return sparse
	}
	listed := c.perLayer("mlp_layer_types", count, map[string]string{"dense": denseMLP, "sparse": mixtureOfExperts})
	only, except := c.layerSet("moe_layers", count), c.layerSet("mlp_only_layers", count)
	first, step, frequency := int(c.count("first_k_dense_replace")), int(c.optional("decoder_sparse_step", 1)), int(c.optional("moe_layer_freq", 1))
	for i := range sparse {
		switch {
		case listed != nil:
			sparse[i] = listed[i] == mixtureOfExperts
		case only != nil:
			sparse[i] = only[i]
		default:
			sparse[i] = i >= first && (i+1)%step == 0 && i%frequency == 0 && !except[i]
		}
	}
	return sparse
}

// layerSet reads a list of layers' numbers.
func (c *config) layerSet(name string, count int) map[int]bool {
	items, spelling := c.list(name)
	if items == nil {
		return nil
	}
	set := map[int]bool{}
	for _, item := range items {
		set[c.layerNumber(item, spelling, count)] = true
	}
	return set
}

// layerNumber accepts a layer past the last, which a config keeps when its model is cut short.
func (c *config) layerNumber(text, field string, count int) int {
	layer, err := strconv.Atoi(text)
	if err != nil || layer < 0 {
		c.fail("%q names layer %.40q, but the layers are 0 to %d", field, text, count-1)
	}
	return layer
}

// indexedLayers reports for each layer whether it has an indexer. The others reuse the last one's choice.
func (c *config) indexedLayers(count int) []bool {
	indexed := make([]bool, count)
	if c.attention != indexedLatent {
		return indexed
	}
	known := map[string]string{"full": "full", "F": "full", "shared": "shared", "S": "shared"}
	listed := c.perLayer("indexer_types", count, known)
	if listed == nil {
		listed = c.perLayer("index_topk_pattern", count, known)
	}
	frequency, offset := max(int(c.count("index_topk_freq")), 1), int(c.whole("index_skip_topk_offset", 0, 2))
	for i := range indexed {
		if listed != nil {
			indexed[i] = listed[i] == "full"
		} else {
			indexed[i] = max(i-offset+1, 0)%frequency == 0
		}
	}
	return indexed
}

func (c *config) overrides(count int) map[int]fields {
	const name = "per_layer_config"
	value, _ := c.lookUp(name)
	entries, ok := value.(fields)
	if !ok {
		if value != nil {
			c.fail("%q must be an object", name)
		}
		return nil
	}
	understood := []string{
		"head_dim", "num_attention_heads", "num_key_value_heads", "intermediate_size", "moe_intermediate_size", "sliding_window", "rope_theta",
	}
	overrides := map[int]fields{}
	for _, layer := range slices.Sorted(maps.Keys(entries)) {
		changed, ok := entries[layer].(fields)
		if !ok {
			c.fail("%q must have an object for layer %.40q", name, layer)
		}
		for _, field := range slices.Sorted(maps.Keys(changed)) {
			if !slices.Contains(understood, field) {
				c.fail("%q sets %.40q for layer %.40q, which gocomm does not know", name, field, layer)
			}
		}
		overrides[c.layerNumber(layer, name, count)] = changed
	}
	return overrides
}
